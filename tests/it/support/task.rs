//! A task as `--json` prints it. Index it for a field: `task["landed"]`.

use std::ops::Deref;

use serde_json::Value;

pub struct Task(pub Value);

impl Task {
    /// It is in this phase, with no exception.
    #[track_caller]
    pub fn is(self, phase: &str) -> Self {
        self.has("/phase", phase).has("/exception", Value::Null)
    }

    #[track_caller]
    pub fn raised(self, code: &str) -> Self {
        self.has("/exception/code", code)
    }

    /// The field at this JSON pointer has this value.
    #[track_caller]
    pub fn has(self, pointer: &str, value: impl Into<Value>) -> Self {
        let value = value.into();
        assert!(self.pointer(pointer) == Some(&value), "expected {pointer} to be {value} in {:#}", self.0);
        self
    }

    #[track_caller]
    pub fn text(&self, pointer: &str) -> &str {
        let text = self.pointer(pointer).and_then(Value::as_str);
        assert!(text.is_some(), "expected text at {pointer} in {:#}", self.0);
        text.unwrap()
    }

    /// The command line that answers its exception with this action.
    #[track_caller]
    pub fn decide(&self, action: &str) -> String {
        format!("decide {} {action} --digest {} -m 'Looked at it'", self.text("/id"), self.text("/exception/digest"))
    }

    /// The command line that retries after its exception.
    #[track_caller]
    pub fn resume(&self) -> String {
        format!("resume {} --digest {}", self.text("/id"), self.text("/exception/digest"))
    }
}

impl Deref for Task {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}
