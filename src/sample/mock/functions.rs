//! The functions that the catalogue's expressions call.

use std::sync::{Arc, Mutex};

use chrono::{Days, NaiveDate};
use fastrand::Rng;
use minijinja::value::{Serde, ValueKind};
use minijinja::{Environment, Value};
use serde_json::Map;

use crate::answer::calls::normal;
use crate::digest;

/// A result must not depend on the day of the run.
const TODAY: NaiveDate = NaiveDate::from_ymd_opt(2026, 6, 15).expect("it is a date");

/// One call of a mock.
#[derive(Clone)]
pub struct Call(Arc<Mutex<State>>);

struct State {
    random: Rng,
    /// Each with whether the mock has read it.
    arguments: Vec<(String, serde_json::Value, bool)>,
}

impl Call {
    pub fn new(name: &str, arguments: &Map<String, serde_json::Value>) -> Self {
        let random = Rng::with_seed(digest::number(&(name, normal(&arguments.clone().into()))));
        let arguments =
            arguments.iter().map(|(name, value)| (name.clone(), value.clone(), false)).collect();
        Self(Arc::new(Mutex::new(State { random, arguments })))
    }

    pub fn unread(&self) -> Vec<(String, serde_json::Value)> {
        self.with(|state| {
            state
                .arguments
                .iter()
                .filter(|(.., is_read)| !is_read)
                .map(|(name, value, _)| (name.clone(), value.clone()))
                .collect()
        })
    }

    pub fn environment(&self) -> Environment<'static> {
        let mut environment = Environment::new();
        let call = self.clone();
        environment.add_function("arg", move |names: Vec<String>, default: Value| {
            match (call.argument(&names), default.kind()) {
                (None, _) => default,
                (Some(given), ValueKind::String) if !given.is_string() => given.to_string().into(),
                (Some(given), ValueKind::Seq) if !given.is_array() => Serde([given]).into(),
                (Some(given), _) => Serde(given).into(),
            }
        });
        let call = self.clone();
        environment.add_function("number", move |names: Vec<String>, default: Value| {
            let given = call.argument(&names).and_then(|given| {
                given.as_str().map_or(Some(given.clone()), |text| text.trim().parse().ok())
            });
            given
                .filter(serde_json::Value::is_number)
                .map_or(default, |number| Serde(normal(&number)).into())
        });
        let call = self.clone();
        environment.add_function("whole", move |low: i64, high: i64| {
            call.with(|it| it.random.i64(low..=high.max(low)))
        });
        let call = self.clone();
        environment.add_function("real", move |low: f64, high: f64, places: i32| {
            let scale = 10_f64.powi(places);
            ((low + (high - low) * call.with(|it| it.random.f64())) * scale).round() / scale
        });
        let call = self.clone();
        environment
            .add_function("pick", move |items: Vec<Value>| call.with(|it| it.random.choice(items)));
        let call = self.clone();
        environment.add_function("code", move |prefix: &str| {
            format!("{prefix}-{}", call.with(|it| it.random.u32(10_000..100_000)))
        });
        let call = self.clone();
        environment.add_function("clock", move || {
            call.with(|it| format!("{:02}:{:02}", it.random.u8(6..23), it.random.u8(..12) * 5))
        });
        environment.add_function("day", |offset: i64| {
            let days = Days::new(offset.unsigned_abs());
            if offset < 0 { TODAY.checked_sub_days(days) } else { TODAY.checked_add_days(days) }
                .map(|day| day.to_string())
        });
        environment
    }

    fn argument(&self, names: &[String]) -> Option<serde_json::Value> {
        let plain = |name: &str| name.to_lowercase().replace(['_', '-'], "");
        self.with(|state| {
            let position = |name: &String| {
                state
                    .arguments
                    .iter()
                    .position(|(own, value, _)| plain(own) == plain(name) && !value.is_null())
            };
            let at = names.iter().find_map(position)?;
            state.arguments[at].2 = true;
            Some(state.arguments[at].1.clone())
        })
    }

    fn with<T>(&self, read: impl FnOnce(&mut State) -> T) -> T {
        read(&mut self.0.lock().expect("nothing panics under this lock"))
    }
}
