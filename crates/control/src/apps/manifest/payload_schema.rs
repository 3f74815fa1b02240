//! A webhook's JSON Schema. It comes from a sandbox, so it may load nothing and must be cheap.

use boon::{Compiler, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use serde_json::Value;

use crate::fields;

const LOCATION: &str = "urn:payload";
/// With each `$ref` replaced by what it names. References that multiply, or that lead back to
/// themselves, would let a small payload take for ever to check.
const MAX_NODES: usize = 2_000;
const MAX_DEPTH: usize = 64;
const MAX_PROBLEMS: usize = 5;
const PROBLEM_CHARS: usize = 300;

pub struct Schema(Result<(Schemas, SchemaIndex), String>);

/// The error continues a sentence about the schema.
pub fn check(text: &str) -> Result<(), String> {
    compile(text).map(drop)
}

impl Schema {
    pub fn new(text: &str) -> Self {
        Self(compile(text))
    }

    /// What is wrong with a payload, if anything.
    pub fn mismatch(&self, payload: &Value) -> Option<String> {
        let (schemas, index) = match &self.0 {
            Ok(compiled) => compiled,
            Err(problem) => return Some(format!("the schema {problem}")),
        };
        let mut problems = Vec::new();
        list_problems(&schemas.validate(payload, *index).err()?, &mut problems);
        Some(problems.join("; "))
    }
}

fn compile(text: &str) -> Result<(Schemas, SchemaIndex), String> {
    let schema: Value = serde_json::from_str(text).map_err(|why| {
        format!("is not JSON ({why}). Write it like: schema = '{{\"type\":\"object\"}}'")
    })?;
    if !is_bounded(&schema, &schema, 0, &mut { MAX_NODES }) {
        return Err(format!(
            "is too complex. Keep it under {MAX_NODES} values, with no `$id` below its top, and let \
             each `$ref` be a pointer like \"#/$defs/item\" that does not lead back to itself."
        ));
    }
    let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
    compiler.use_loader(Box::new(SchemeUrlLoader::new()));
    let refusal = |why: boon::CompileError| {
        let why = fields::shorten(&format!("{why:#}").replace('\n', " "), 2 * PROBLEM_CHARS);
        format!("is not a JSON Schema: {why}. Mend it, or remove it.")
    };
    compiler.add_resource(LOCATION, schema).map_err(refusal)?;
    let index = compiler.compile(LOCATION, &mut schemas).map_err(refusal)?;
    Ok((schemas, index))
}

fn is_bounded(root: &Value, node: &Value, depth: usize, budget: &mut usize) -> bool {
    if *budget == 0 || depth > MAX_DEPTH {
        return false;
    }
    *budget -= 1;
    let mut within = |node| is_bounded(root, node, depth + 1, budget);
    match node {
        Value::Array(items) => items.iter().all(within),
        Value::Object(fields) => fields.iter().all(|(key, value)| match (&**key, value.as_str()) {
            ("$ref", Some(to)) => {
                to.strip_prefix('#').and_then(|to| root.pointer(to)).is_some_and(&mut within)
            }
            ("$dynamicRef" | "$recursiveRef", Some(_)) => false,
            // It would change what a pointer below it means.
            ("$id", Some(_)) => depth == 0,
            _ => within(value),
        }),
        _ => true,
    }
}

fn list_problems(error: &ValidationError, problems: &mut Vec<String>) {
    if error.causes.is_empty() && problems.len() < MAX_PROBLEMS {
        let problem = format!("payload{}: {}", error.instance_location, error.kind);
        problems.push(fields::shorten(&problem, PROBLEM_CHARS));
    }
    error.causes.iter().for_each(|cause| list_problems(cause, problems));
}
