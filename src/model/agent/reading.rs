//! How an agent's run ended. Only the program's own errors are searched for a cause, never the model's words.

use serde_json::{Deserializer, Value};

use crate::model::{Agent, Role, Usd, text};

#[derive(Debug, Clone, PartialEq)]
pub struct Reading {
    pub ending: Ending,
    /// Zero if the agent does not say.
    pub cost: Usd,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Ending {
    /// With the JSON of its report, if it gave one.
    Answered(Option<Vec<u8>>),
    UsageLimit,
    NotLoggedIn,
    /// It stopped at the budget that it was given.
    OverBudget,
    Failed(String),
}

const LOGIN_PHRASES: &[&str] = &[
    "not logged in",
    "/login",
    "invalid api key",
    "api key not valid",
    "unauthorized",
    "authentication",
    "sign in again",
];
const LIMIT_PHRASES: &[&str] = &[
    "usage limit",
    "rate limit",
    "rate_limit",
    "hit your",
    "too many requests",
    "quota exceeded",
    "exhausted your",
    "resource_exhausted",
];
const CLAUDE_OVER_BUDGET: &str = "error_max_budget_usd";
const GEMINI_LOGIN_EXIT: i32 = 41;

/// What one program printed, in common terms.
#[derive(Default)]
struct Output {
    answer: Option<Vec<u8>>,
    error: Option<String>,
    http_status: Option<u64>,
    cost: Option<f64>,
}

pub fn read(
    agent: Agent,
    role: &Role,
    exit: Option<i32>,
    stdout: &[u8],
    stderr: &[u8],
    answer_file: Option<&[u8]>,
) -> Reading {
    let (stdout, stderr) = (String::from_utf8_lossy(stdout), String::from_utf8_lossy(stderr));
    let output = match agent {
        Agent::Claude => claude(&stdout, role),
        Agent::Codex => Some(codex(&stdout, answer_file)),
        Agent::Gemini => gemini(&stdout, role).or_else(|| gemini(&stderr, role).filter(|_| exit != Some(0))),
    };
    let succeeded = exit == Some(0) && output.as_ref().is_some_and(|output| output.error.is_none());
    let Output { answer, error, http_status, cost } = output.unwrap_or_default();
    let last_line = stderr.lines().rfind(|line| !line.trim().is_empty());
    let cause = error.as_deref().or(last_line).unwrap_or("it printed no result");
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| cause.to_lowercase().contains(phrase));
    let ending = if succeeded {
        Ending::Answered(answer)
    } else if cause.starts_with(CLAUDE_OVER_BUDGET) {
        Ending::OverBudget
    } else if http_status == Some(429) || says(LIMIT_PHRASES) {
        Ending::UsageLimit
    } else if http_status == Some(401)
        || says(LOGIN_PHRASES)
        || (agent, exit) == (Agent::Gemini, Some(GEMINI_LOGIN_EXIT))
    {
        Ending::NotLoggedIn
    } else {
        let how = exit.map_or_else(|| "was killed".to_owned(), |code| format!("exited with {code}"));
        Ending::Failed(format!("{agent} {how}: {}", text::one_line(cause, 300)))
    };
    Reading { ending, cost: cost.and_then(|dollars| dollars.try_into().ok()).unwrap_or_default() }
}

fn claude(stdout: &str, role: &Role) -> Option<Output> {
    let result =
        objects(stdout).filter(|object| object["type"] == "result" || object["is_error"].is_boolean()).last()?;
    let words = result["result"].as_str();
    let error = match result["subtype"].as_str().filter(|&subtype| subtype != "success") {
        Some(subtype) => Some(format!("{subtype} {}", result["errors"][0].as_str().unwrap_or_default())),
        // Here the program has put its own error in the place of the model's words.
        None => (result["is_error"] == true).then(|| words.unwrap_or("an error").to_owned()),
    };
    let structured = result.get("structured_output").filter(|answer| answer.is_object());
    Some(Output {
        answer: structured.map(|answer| answer.to_string().into()).or_else(|| report_in(words?, role)),
        error,
        http_status: result["api_error_status"].as_u64(),
        cost: result["total_cost_usd"].as_f64(),
    })
}

fn codex(stdout: &str, answer_file: Option<&[u8]>) -> Output {
    let mut error = None;
    for event in stdout.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
        match event["type"].as_str() {
            Some("error") => error = Some(message(&event)),
            Some("turn.failed") => error = Some(message(&event["error"])),
            // It also reports errors that it goes on to recover from.
            Some("turn.completed") => error = None,
            _ => {}
        }
    }
    let answer = answer_file.filter(|bytes| !bytes.trim_ascii().is_empty()).map(<[u8]>::to_vec);
    Output { answer, error, ..Output::default() }
}

fn gemini(printed: &str, role: &Role) -> Option<Output> {
    let result =
        objects(printed).filter(|object| object["response"].is_string() || object["error"].is_object()).last()?;
    Some(Output {
        answer: result["response"].as_str().and_then(|words| report_in(words, role)),
        error: result["error"].is_object().then(|| message(&result["error"])),
        http_status: result["error"]["code"].as_u64(),
        cost: None,
    })
}

fn message(error: &Value) -> String {
    error["message"].as_str().unwrap_or("an error").to_owned()
}

/// The last report among a model's words, which may put prose or a code fence around it.
fn report_in(words: &str, role: &Role) -> Option<Vec<u8>> {
    let key = if role.gives_verdicts() { "verdict" } else { "status" };
    objects(words).filter(|object| object.get(key).is_some()).last().map(|report| report.to_string().into())
}

/// The outermost JSON objects in a text.
fn objects(mut text: &str) -> impl Iterator<Item = Value> {
    std::iter::from_fn(move || {
        loop {
            text = &text[text.find('{')?..];
            let mut stream = Deserializer::from_str(text).into_iter();
            if let Some(Ok(object)) = stream.next() {
                text = &text[stream.byte_offset()..];
                return Some(object);
            }
            text = &text[1..];
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use Agent::*;

    const DONE: &str = r#"{"status":"done","summary":"usage limit"}"#;

    fn ending(agent: Agent, exit: i32, stdout: &str, stderr: &str) -> Ending {
        read(agent, &Role::Implement, Some(exit), stdout.as_bytes(), stderr.as_bytes(), Some(DONE.as_bytes())).ending
    }

    #[test]
    fn an_answer_that_speaks_of_limits_is_an_answer_or_a_plain_failure() {
        let claude =
            format!(r#"{{"type":"result","subtype":"success","result":"rate limit","structured_output":{DONE}}}"#);
        let codex = r#"{"type":"error","message":"Reconnecting"}
            {"type":"item.completed","item":{"text":"You hit your usage limit"}}
            {"type":"turn.completed"}"#;
        let gemini = serde_json::json!({"response": format!("See {{this}}.\n```json\n{DONE}\n```")}).to_string();
        for (agent, stdout) in [(Claude, &*claude), (Codex, codex), (Gemini, &gemini)] {
            assert_eq!(ending(agent, 0, stdout, "rate limit, retrying"), Ending::Answered(Some(DONE.into())));
            assert!(matches!(ending(agent, 1, stdout, ""), Ending::Failed(_)), "{agent}");
        }
    }

    #[test]
    fn limits_and_logins_are_told_from_other_failures() {
        let claude = |words| format!(r#"{{"type":"result","subtype":"success","is_error":true,"result":"{words}"}}"#);
        let codex = |words| format!(r#"{{"type":"turn.failed","error":{{"message":"{words}"}}}}"#);
        assert_eq!(ending(Claude, 1, &claude("You've hit your limit"), ""), Ending::UsageLimit);
        assert_eq!(ending(Claude, 0, &claude("Not logged in"), ""), Ending::NotLoggedIn);
        assert_eq!(ending(Codex, 1, &codex("You've hit your usage limit"), ""), Ending::UsageLimit);
        assert_eq!(ending(Codex, 1, &codex("status 401 Unauthorized"), ""), Ending::NotLoggedIn);
        assert_eq!(ending(Gemini, 1, "", "log\n{\"error\": {\n\"code\": 429}}"), Ending::UsageLimit);
        assert_eq!(ending(Gemini, 41, "", ""), Ending::NotLoggedIn);
        assert_eq!(ending(Claude, 0, "", ""), Ending::Failed("claude exited with 0: it printed no result".into()));
    }

    #[test]
    fn a_failed_run_still_has_its_cost() {
        let stdout = br#"{"type":"result","subtype":"error_max_turns","result":"rate limit","total_cost_usd":1.25}"#;
        let reading = read(Claude, &Role::Verify, Some(0), stdout, b"", None);
        assert_eq!(reading.ending, Ending::Failed("claude exited with 0: error_max_turns".into()));
        assert_eq!(f64::from(reading.cost), 1.25);
    }
}
