//! The native half of the `crux_jev` Python package: JSON text in, one `engine` call, JSON text out.
//!
//! `crux_jev/_native.pyi` is its interface. Nothing here decides anything, and nothing holds the
//! GIL while the engine works.

mod jev;
mod policies;
mod session;

use diagnostic::{Error, ErrorKind};
use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<session::Session>()?;
    module.add_function(wrap_pyfunction!(digest, module)?)?;
    module.add("VERSION", env!("CARGO_PKG_VERSION"))
}

#[pyfunction]
fn digest(py: Python<'_>, json: &[u8]) -> PyResult<String> {
    detached(py, || {
        // `json.dumps` writes canonical text unless two keys, such as 1 and "1", became one.
        if canon_hash::canonicalize(json)? != json {
            canon_hash::parse_strict(json)?;
        }
        Ok(canon_hash::digest_json(json)?.to_string())
    })
}

/// Runs `work` without the GIL, and raises its error as the package's exception of that class.
fn detached<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> Result<T, Error> + Send,
) -> PyResult<T> {
    py.detach(work).or_else(|error| {
        use ErrorKind::*;
        let class = match error.kind() {
            Invalid | NotFound | Forbidden | Conflict | Unprocessable | TooNew => "Invalid",
            Tampered => "TamperedRequest",
            Unverified => "Unverified",
            Unavailable | ClosedPipe | NotRecorded => "Unavailable",
        };
        let arguments = (error.to_string(), error.code(), error.fix());
        let exception = py
            .import("crux_jev._errors")?
            .call_method1(class, arguments)?;
        Err(PyErr::from_value(exception))
    })
}

/// Logs trouble that is not a call's result, such as why an `AskJev` rule got no answer.
fn notify(trouble: &Error) {
    Python::attach(|py| {
        let arguments = ("%s: %s", trouble.code(), trouble.to_string());
        let logged = py
            .import("logging")
            .and_then(|logging| logging.call_method1("getLogger", ("crux_jev",)))
            .and_then(|logger| logger.call_method1("warning", arguments));
        if let Err(error) = logged {
            error.write_unraisable(py, None);
        }
    });
}
