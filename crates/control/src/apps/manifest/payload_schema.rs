//! A webhook's JSON Schema. It comes from a sandbox, so it may load nothing and must be cheap.

use boon::{Compiler, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use regex::RegexBuilder;
use serde_json::Value;

use crate::fields;

const LOCATION: &str = "urn:payload";
/// With each `$ref` replaced by what it names. References that multiply, or that lead back to
/// themselves, would let a small payload take for ever to check.
const MAX_NODES: usize = 2_000;
const MAX_DEPTH: usize = 64;
const MAX_PATTERNS: usize = 50;
const ALL_PATTERNS_BYTES: usize = 4_000;
const COMPILED_PATTERN_BYTES: usize = 1024 * 1024;
/// A payload's values, times the rules that each may meet. The validator keeps every failure.
const MAX_CHECKS: usize = 500_000;
/// A schema with no more rules for a value checks any payload that the operator allows.
const FEW_RULES: usize = 30;
const MAX_PROBLEMS: usize = 5;
const PROBLEM_CHARS: usize = 300;

pub struct Schema(Result<Compiled, String>);

struct Compiled {
    schemas: Schemas,
    index: SchemaIndex,
    rules: usize,
}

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
        let Compiled { schemas, index, rules } = match &self.0 {
            Ok(compiled) => compiled,
            Err(problem) => return Some(format!("the schema {problem}")),
        };
        let most = MAX_CHECKS / rules;
        if *rules > FEW_RULES && values(payload).len() > most {
            return Some(format!(
                "it has so many rules that a payload may have only {most} values"
            ));
        }
        let mut problems = Vec::new();
        list_problems(&schemas.validate(payload, *index).err()?, &mut problems);
        Some(problems.join("; "))
    }
}

fn compile(text: &str) -> Result<Compiled, String> {
    let schema: Value = serde_json::from_str(text).map_err(|why| {
        format!("is not JSON ({why}). Write it like: schema = '{{\"type\":\"object\"}}'")
    })?;
    if !is_bounded(&schema, &schema, 0, &mut { MAX_NODES }) {
        return Err(format!(
            "is too complex. Keep it under {MAX_NODES} values, with no `$id` below its top, and let \
             each `$ref` be a pointer like \"#/$defs/item\" that does not lead back to itself."
        ));
    }
    if !has_cheap_patterns(&schema) {
        return Err(format!(
            "has patterns that cost too much. Keep to {MAX_PATTERNS}, of {ALL_PATTERNS_BYTES} \
             characters in all, and use `maxLength` in place of a long repetition."
        ));
    }
    let rules = rules(&schema, &schema).max(1);
    let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
    compiler.use_loader(Box::new(SchemeUrlLoader::new()));
    let refusal = |why: boon::CompileError| {
        let why = fields::shorten(&format!("{why:#}").replace('\n', " "), 2 * PROBLEM_CHARS);
        format!("is not a JSON Schema: {why}. Mend it, or remove it.")
    };
    compiler.add_resource(LOCATION, schema).map_err(refusal)?;
    let index = compiler.compile(LOCATION, &mut schemas).map_err(refusal)?;
    Ok(Compiled { schemas, index, rules })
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
            ("$ref", Some(_)) => target(root, value).is_some_and(&mut within),
            ("$dynamicRef" | "$recursiveRef", Some(_)) => false,
            // It would change what a pointer below it means.
            ("$id", Some(_)) => depth == 0,
            _ => within(value),
        }),
        _ => true,
    }
}

fn target<'a>(root: &'a Value, reference: &Value) -> Option<&'a Value> {
    root.pointer(reference.as_str()?.strip_prefix('#')?)
}

/// The validator compiles each without a limit that it could be given.
fn has_cheap_patterns(schema: &Value) -> bool {
    let mut patterns = Vec::new();
    for node in values(schema) {
        patterns.extend(node["pattern"].as_str());
        let named = node["patternProperties"].as_object().into_iter().flatten();
        patterns.extend(named.map(|(pattern, _)| pattern.as_str()));
    }
    let is_cheap = |pattern: &&str| {
        // To the validator these two are ASCII, and so about as small as one letter.
        let plain = pattern.replace(r"\w", r"\x41").replace(r"\d", r"\x41");
        match RegexBuilder::new(&plain).size_limit(COMPILED_PATTERN_BYTES).build() {
            Ok(_) => true,
            // The validator refuses it too, unless it is only data, or has this escape.
            Err(regex::Error::Syntax(_)) => !pattern.contains(r"\c"),
            Err(_) => false,
        }
    };
    patterns.len() <= MAX_PATTERNS
        && patterns.concat().len() <= ALL_PATTERNS_BYTES
        && patterns.iter().all(is_cheap)
}

/// At most so many can fail for one value. The schema must be bounded.
fn rules(root: &Value, node: &Value) -> usize {
    let within = |node| rules(root, node);
    let Some(fields) = node.as_object() else {
        return node.as_array().map_or(1, |items| items.iter().map(within).sum());
    };
    let of_keyword = fields.iter().map(|(key, value)| {
        let named = value.as_object().into_iter().flatten().map(|(_, schema)| within(schema));
        match key.as_str() {
            "$ref" => target(root, value).map_or(1, within),
            "$defs" | "definitions" | "enum" => 1,
            // A value has only one of the names.
            "properties" => named.max().unwrap_or(0),
            "patternProperties" | "dependentSchemas" | "dependencies" => named.sum(),
            _ => within(value),
        }
    });
    1 + of_keyword.sum::<usize>()
}

/// It, and all that it holds.
fn values(value: &Value) -> Vec<&Value> {
    let (mut all, mut next) = (vec![value], 0);
    while let Some(&value) = all.get(next) {
        all.extend(value.as_array().into_iter().flatten());
        all.extend(value.as_object().into_iter().flatten().map(|(_, value)| value));
        next += 1;
    }
    all
}

fn list_problems(error: &ValidationError, problems: &mut Vec<String>) {
    if error.causes.is_empty() && problems.len() < MAX_PROBLEMS {
        let problem = format!("payload{}: {}", error.instance_location, error.kind);
        problems.push(fields::shorten(&problem, PROBLEM_CHARS));
    }
    error.causes.iter().for_each(|cause| list_problems(cause, problems));
}
