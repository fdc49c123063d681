//! Specs, policies and findings cross as JSON, so that their keys are known in one place.

use std::fmt::Display;

use monobound::{Policy, Spec};
use pyo3::prelude::*;
use serde::Serialize;

use crate::error::{ModelFileError, SpecError};

/// A result as the command line's JSON, and as its text.
pub type Findings = (String, String);

pub fn findings(result: &(impl Serialize + Display)) -> Findings {
    (to_json(result), result.to_string().trim_end().to_owned())
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("the library's types have only text keys")
}

pub fn parse_spec(json: &str) -> PyResult<Spec> {
    // Through a value, so that a message names no line of a text that the user never saw.
    let value: serde_json::Value = serde_json::from_str(json).map_err(|error| SpecError::new_err(error.to_string()))?;
    serde_path_to_error::deserialize(value).map_err(|error| SpecError::new_err(error.to_string()))
}

pub fn parse_policy(json: &str) -> PyResult<Policy> {
    serde_json::from_str(json).map_err(|error| ModelFileError::new_err(error.to_string()))
}
