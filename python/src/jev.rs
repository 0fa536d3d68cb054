//! A Python callable in Jev's place, and answers on their way back to Python.

use std::sync::{Mutex, PoisonError};

use canon_hash::Value;
use decide::{Decided, Failure, JevCaller, JevRequest, Reply, Report};
use diagnostic::Error;
use pyo3::prelude::*;

/// Takes the request's text, and gives the reply's bytes and the request id.
pub(crate) struct Callable {
    function: Py<PyAny>,
    raised: Mutex<Option<PyErr>>,
}

impl Callable {
    pub(crate) fn new(function: Py<PyAny>) -> Self {
        Self {
            function,
            raised: Mutex::default(),
        }
    }

    /// The exception that it raised, which the engine knows only as a failed call.
    pub(crate) fn into_raised(self) -> Option<PyErr> {
        self.raised
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl JevCaller for Callable {
    fn call(&self, request: &JevRequest) -> Result<Reply, Error> {
        let body = canon_hash::to_string(&request.to_value())?;
        let returned = Python::attach(|py| -> PyResult<(Vec<u8>, Option<String>)> {
            self.function.bind(py).call1((body,))?.extract()
        });
        let (json, request_id) = returned.map_err(|exception| {
            *self.raised.lock().unwrap_or_else(PoisonError::into_inner) = Some(exception);
            Error::unavailable("jev_raised", "the callable in Jev's place raised")
        })?;
        reply(&json, request_id)
    }
}

pub(crate) fn reply(json: &[u8], request_id: Option<String>) -> Result<Reply, Error> {
    let body = canon_hash::parse_non_finite(json).map_err(|error| {
        Error::unavailable("jev_bad_reply", error).with_fix("return Jev's response as it came")
    })?;
    Ok(Reply { body, request_id })
}

/// The result as every front end prints it, the answers as received, and the state.
pub(crate) type Answered = (String, String, String);

pub(crate) fn answered(outcome: Result<Decided, Failure>) -> Result<Answered, Error> {
    let texts = |result: Value, report: &Report| {
        let answers = with_bare_nan(&report.answers);
        Ok((result.to_string(), answers, report.state.to_string()))
    };
    match outcome {
        Ok(decided) => texts(decided.to_value(), decided.report()),
        Err(Failure::NotRecorded(unrecorded)) => texts(unrecorded.to_value(), &unrecorded.report),
        Err(Failure::NoAnswer(error)) => Err(error),
    }
}

/// JSON as Python writes it, where `NaN` is a number and not a string.
fn with_bare_nan(value: &Value) -> String {
    match value {
        Value::Number(number) => number.to_string(),
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(with_bare_nan).collect();
            format!("[{}]", items.join(","))
        }
        Value::Object(members) => {
            let members: Vec<_> = members
                .iter()
                .map(|(key, value)| {
                    format!("{}:{}", Value::from(key.as_str()), with_bare_nan(value))
                })
                .collect();
            format!("{{{}}}", members.join(","))
        }
        _ => value.to_string(),
    }
}
