//! The conversation that is sent for a question.

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, context};
use serde::{Deserialize, Serialize};

use crate::digest;
use crate::error::Diagnostic;
use crate::pool::{Form, Message, Question, Role, Task};
use crate::words::literals;

pub const DEFAULT_TEMPLATE: &str = include_str!("../../prompts/answer.jinja");
const NAME: &str = "template";
const TASK_TEMPLATE: &str = include_str!("../../prompts/task.jinja");
const VARIABLES: [&str; 6] = ["prompt", "choices", "letters", "options", "form", "task"];
/// The digests of earlier default templates. They give a pool the prompt that this one gives it.
const FORMER_DEFAULTS: [&str; 1] = ["44f8ffc69ecd5b2d"];

/// Whether this is a default template of any version.
pub fn is_default_template(template: &str) -> bool {
    template == DEFAULT_TEMPLATE || FORMER_DEFAULTS.contains(&&*digest::hex(&template))
}

/// A worked example, sent as an earlier turn of the conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Example {
    #[serde(alias = "question", alias = "user")]
    prompt: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    choices: Vec<String>,
    #[serde(alias = "answer", alias = "assistant")]
    response: String,
}

#[derive(Clone)]
pub struct Prompter {
    environment: Environment<'static>,
    /// A template that leaves the options out gets them as part of the prompt.
    shows_choices: bool,
    system: Vec<String>,
    examples: Vec<Example>,
}

impl Prompter {
    /// `system` is the persona and the system prompt, whichever there are.
    pub fn new(
        template: &str,
        system: Vec<String>,
        examples: Vec<Example>,
    ) -> Result<Self, Diagnostic> {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.add_template("task", TASK_TEMPLATE).expect("it is valid");
        environment
            .add_template_owned(NAME, template.to_owned())
            .map_err(|error| invalid(&error))?;
        let used = environment
            .get_template(NAME)
            .map_err(|error| invalid(&error))?
            .undeclared_variables(false);
        let is_known = |name: &str| {
            VARIABLES.contains(&name) || environment.globals().any(|(global, _)| global == name)
        };
        let hint = format!(
            "a template can use {}; answers and other fields never reach a model",
            literals(VARIABLES)
        );
        if let Some(unknown) = used.iter().filter(|name| !is_known(name)).min() {
            return Err(Diagnostic::bad_input(format!("the template uses `{unknown}`")).hint(hint));
        } else if !used.contains("prompt") {
            return Err(Diagnostic::bad_input("the template leaves out `{{ prompt }}`").hint(hint));
        }
        let shows_choices = used.contains("choices") || used.contains("options");
        Ok(Self { environment, shows_choices, system, examples })
    }

    /// The system prompt, the examples, then the question with the template on its last user turn.
    pub fn render(
        &self,
        question: &Question,
        form: Form,
        task: Option<&Task>,
    ) -> Result<Vec<Message>, Diagnostic> {
        let mut turns = question.conversation();
        let Some(last) = turns.iter_mut().rfind(|turn| turn.role == Role::User) else {
            return Err(Diagnostic::bad_input("it has no prompt to sample from"));
        };
        let task = task.filter(|_| form == Form::Code);
        if let Some(task) = task {
            let variables = context! { prompt => &last.content, task => Serde(task) };
            let template =
                self.environment.get_template("task").map_err(|error| invalid(&error))?;
            last.content = template.render(variables).map_err(|error| invalid(&error))?;
        }
        last.content = self.fill(&last.content, &question.choices, form, task)?;
        let own_system = turns.iter().take_while(|turn| turn.role == Role::System).count();
        let own_system = turns.drain(..own_system).map(|turn| turn.content);
        let system = self.system.iter().cloned().chain(own_system).collect::<Vec<_>>().join("\n\n");
        let mut messages = Vec::new();
        if !system.is_empty() {
            messages.push(Message::new(Role::System, system));
        }
        for Example { prompt, choices, response } in &self.examples {
            messages.push(Message::new(Role::User, self.fill(prompt, choices, form, task)?));
            messages.push(Message::new(Role::Assistant, response));
        }
        messages.extend(turns);
        Ok(messages)
    }

    fn fill(
        &self,
        prompt: &str,
        choices: &[String],
        form: Form,
        task: Option<&Task>,
    ) -> Result<String, Diagnostic> {
        let letters: Vec<String> = ('A'..='Z').take(choices.len()).map(Into::into).collect();
        let lines = letters.iter().zip(choices).map(|(letter, text)| format!("{letter}. {text}"));
        let options = lines.collect::<Vec<_>>().join("\n");
        let prompt = if self.shows_choices || choices.is_empty() {
            prompt.into()
        } else {
            format!("{prompt}\n\n{options}")
        };
        let variables = context! { prompt, options, letters, choices => choices.to_vec(), form => <&str>::from(form), task => Serde(task) };
        self.environment
            .get_template(NAME)
            .and_then(|template| template.render(variables))
            .map_err(|error| invalid(&error))
    }
}

fn invalid(error: &minijinja::Error) -> Diagnostic {
    Diagnostic::bad_input(format!("the template is invalid: {error}"))
}
