//! Rewrites the bundle so that it compresses better. What it does stays the same.

use std::convert::Infallible;

use anyhow::{Result, ensure};
use wasm_encoder::{
    CodeSection, Encode, FunctionSection, ImportSection, Module,
    reencode::{Error, Reencode},
};
use wasmparser::{
    CodeSectionReader, FunctionBody, FunctionSectionReader, ImportSectionReader, Parser, Payload,
    TypeRef,
};

/// Puts functions that are alike side by side, and shortens the names that `script` shares with the
/// module, each of which ends in a hash. The chunks reach the module through its table, whose slots
/// stay as they are.
pub fn module(wasm: &[u8], script: &mut String) -> Result<Vec<u8>> {
    let mut rewriter = Rewriter::plan(wasm)?;
    let mut module = Module::new();
    rewriter.parse_core_module(&mut module, Parser::new(0), wasm)?;
    for (long, short) in rewriter.renamed {
        ensure!(script.contains(&long), "the bindings do not provide the import {long}");
        *script = script.replace(&long, &short);
    }
    Ok(module.finish())
}

/// Leaves out indentation, and the comments that have lines of their own.
pub fn stylesheet(css: &str) -> String {
    let mut in_comment = false;
    let is_code = |line: &&str| {
        let is_comment = in_comment || line.starts_with("/*");
        in_comment = is_comment && !line.contains("*/");
        !is_comment && !line.is_empty()
    };
    css.lines().map(str::trim).filter(is_code).collect::<Vec<_>>().join("\n")
}

struct Rewriter {
    /// The module's own functions in their new order, each by its old position among them.
    order: Vec<usize>,
    /// Every function's new index, by its old one. Imported ones come first, and stay.
    indices: Vec<u32>,
    renamed: Vec<(String, String)>,
}

impl Rewriter {
    fn plan(wasm: &[u8]) -> Result<Self> {
        let (mut imported, mut types, mut outlines) = (0, Vec::new(), Vec::new());
        for payload in Parser::new(0).parse_all(wasm) {
            match payload? {
                Payload::ImportSection(section) => {
                    for import in section.into_imports() {
                        imported += usize::from(matches!(import?.ty, TypeRef::Func(_)));
                    }
                }
                Payload::FunctionSection(section) => types = all(section)?,
                Payload::CodeSectionEntry(body) => outlines.push(outline(&body)?),
                _ => {}
            }
        }
        let mut order: Vec<_> = (0..types.len()).collect();
        order.sort_by_key(|&old| (types[old], &outlines[old]));
        let mut indices: Vec<_> = (0..(imported + order.len()) as u32).collect();
        for (new, old) in order.iter().enumerate() {
            indices[imported + old] = (imported + new) as u32;
        }
        Ok(Self { order, indices, renamed: Vec::new() })
    }
}

impl Reencode for Rewriter {
    type Error = Infallible;

    fn function_index(&mut self, old: u32) -> Result<u32, Error> {
        Ok(self.indices[old as usize])
    }

    fn parse_import_section(
        &mut self,
        imports: &mut ImportSection,
        section: ImportSectionReader,
    ) -> Result<(), Error> {
        for import in all(section.into_imports())? {
            let mut name = import.name.to_owned();
            if name.starts_with("__wbg_") {
                name = format!("${}", self.renamed.len());
                self.renamed.push((import.name.to_owned(), name.clone()));
            }
            imports.import(import.module, &name, self.entity_type(import.ty)?);
        }
        Ok(())
    }

    fn parse_function_section(
        &mut self,
        functions: &mut FunctionSection,
        section: FunctionSectionReader,
    ) -> Result<(), Error> {
        let types = all(section)?;
        self.order.iter().for_each(|&old| _ = functions.function(types[old]));
        Ok(())
    }

    fn parse_code_section(
        &mut self,
        code: &mut CodeSection,
        section: CodeSectionReader,
    ) -> Result<(), Error> {
        let bodies = all(section)?;
        let order = self.order.clone();
        order.into_iter().try_for_each(|old| self.parse_function_body(code, bodies[old].clone()))
    }
}

/// A function's code without whom it calls, in which copies of one generic function differ most.
fn outline(body: &FunctionBody) -> Result<Vec<u8>> {
    struct Outliner;

    impl Reencode for Outliner {
        type Error = Infallible;

        fn function_index(&mut self, _: u32) -> Result<u32, Error> {
            Ok(0)
        }
    }

    let mut outline = Outliner.new_function_with_parsed_locals(body)?.into_raw_body();
    let mut operators = body.get_operators_reader()?;
    while !operators.eof() {
        Outliner.parse_instruction(&mut operators)?.encode(&mut outline);
    }
    Ok(outline)
}

fn all<T>(items: impl IntoIterator<Item = wasmparser::Result<T>>) -> wasmparser::Result<Vec<T>> {
    items.into_iter().collect()
}
