//! The catalogue under `verifiers/tools`, whose README gives its format.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use minijinja::value::Serde;
use minijinja::{Environment, Error};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::functions::Call;
use crate::pool::Tool;

const LONGEST_LIST: i64 = 20;

macro_rules! categories {
    ($($name:literal),+) => { [$(include_str!(concat!("../../../verifiers/tools/", $name, ".yaml"))),+] };
}

/// A tie between categories goes to the later, so a tool that fits none is `general`.
static CATALOGUE: LazyLock<Vec<Category>> = LazyLock::new(|| {
    let files = categories!(
        "utilities",
        "search",
        "productivity",
        "entertainment",
        "news",
        "shopping",
        "geography",
        "food",
        "health",
        "sports",
        "vehicles",
        "travel",
        "finance",
        "weather",
        "general"
    );
    files.iter().map(|file| serde_yaml::from_str(file).expect("a test reads every file")).collect()
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Category {
    keywords: Vec<String>,
    fallback: Mock,
    tools: BTreeMap<String, Mock>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Mock {
    #[serde(default)]
    aliases: Vec<String>,
    #[serde(default, rename = "let")]
    variables: Map<String, Value>,
    result: Value,
}

/// The words of a name or a sentence, in lower case: `getStockPrice` has three.
fn words(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    for character in text.chars() {
        if character.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(character);
    }
    spaced
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// By its whole name, or by what follows its last dot.
fn find(name: &str) -> Option<&'static Mock> {
    let spellings = [name, name.rsplit('.').next()?].map(|name| words(name).join("_"));
    let mut tools = CATALOGUE.iter().flat_map(|category| &category.tools);
    let (_, mock) = tools.find(|(own, mock)| {
        [*own].into_iter().chain(&mock.aliases).any(|name| spellings.contains(name))
    })?;
    Some(mock)
}

pub fn knows(name: &str) -> bool {
    find(name).is_some()
}

/// The same for the same call. Arguments that the mock does not read are repeated in it.
pub fn result(tool: &Tool, arguments: &Map<String, Value>) -> Result<Value, Error> {
    let mock = find(&tool.name).unwrap_or_else(|| {
        let (name, description) = (words(&tool.name), words(&tool.description));
        let fitness = |category: &&Category| {
            let is_keyword = |word: &&String| {
                category.keywords.iter().any(|keyword| {
                    [word.as_str(), word.trim_end_matches('s')].contains(&keyword.as_str())
                })
            };
            3 * name.iter().filter(is_keyword).count()
                + description.iter().filter(is_keyword).count()
        };
        &CATALOGUE.iter().max_by_key(fitness).expect("it is not empty").fallback
    });
    let call = Call::new(&tool.name, arguments);
    let (environment, mut scope) = (call.environment(), Map::new());
    for (name, template) in &mock.variables {
        let value = fill(template, &environment, &mut scope)?;
        scope.insert(name.clone(), value);
    }
    let mut result = fill(&mock.result, &environment, &mut scope)?;
    for (name, value) in call.unread() {
        result[name] = value;
    }
    Ok(result)
}

fn fill(
    template: &Value,
    environment: &Environment,
    scope: &mut Map<String, Value>,
) -> Result<Value, Error> {
    Ok(match template {
        Value::String(text) if text.starts_with("= ") => {
            let value = environment.compile_expression(&text[2..])?.eval(Serde(&*scope))?;
            serde_json::to_value(value).unwrap_or_default()
        }
        Value::Object(fields) if fields.contains_key("$repeat") => {
            let count = fill(&template["$repeat"], environment, scope)?.as_f64().unwrap_or(0.0);
            let indices = (0..LONGEST_LIST).take_while(|&index| (index as f64) < count);
            let mut item = |index: i64| {
                scope.insert("index".into(), index.into());
                fill(&template["$item"], environment, scope)
            };
            indices.map(&mut item).collect::<Result<_, _>>()?
        }
        Value::Object(fields) => {
            let filled = fields
                .iter()
                .map(|(key, inner)| Ok((key.clone(), fill(inner, environment, scope)?)));
            Value::Object(filled.collect::<Result<_, Error>>()?)
        }
        Value::Array(items) => {
            items.iter().map(|inner| fill(inner, environment, scope)).collect::<Result<_, _>>()?
        }
        constant => constant.clone(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn call(name: &str, arguments: &Value) -> Value {
        let tool = Tool::read(&json!({"name": name})).unwrap();
        result(&tool, arguments.as_object().unwrap())
            .unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    #[test]
    fn every_mock_gives_a_result_and_gives_it_again() {
        let tools = CATALOGUE.iter().flat_map(|category| category.tools.keys());
        assert!(tools.clone().count() >= 100);
        for name in tools.chain(CATALOGUE.iter().filter_map(|category| category.keywords.first())) {
            let found = call(name, &json!({"unusual": [1]}));
            assert!(
                found.as_object().unwrap().len() > 1 && found["unusual"] == json!([1]),
                "{name}: {found}"
            );
            assert_eq!(call(name, &json!({"unusual": [1]})), found);
        }
    }

    #[test]
    fn results_follow_from_the_arguments() {
        let weather = |city| call("weather.getCurrentWeather", &json!({"City": city}));
        assert_eq!(weather("Oslo")["location"], "Oslo");
        assert_ne!(
            weather("Oslo").to_string().replace("Oslo", "Lima"),
            weather("Lima").to_string()
        );
        assert_eq!(call("calculate_bmi", &json!({"weight": "81", "height": 1.8}))["bmi"], 25.0);
        assert_eq!(
            call("get_weather", &json!({"city": "= 1 + {{ 1 }}"}))["location"],
            "= 1 + {{ 1 }}"
        );
    }

    #[test]
    fn an_unknown_tool_is_answered_by_its_category() {
        let keys =
            |name| call(name, &json!({})).as_object().unwrap().keys().cloned().collect::<Vec<_>>();
        assert_eq!(keys("fetch_marine_forecasts"), keys("weather_on_mars"));
        assert_ne!(keys("fetch_marine_forecasts"), keys("frobnicate"));
    }
}
