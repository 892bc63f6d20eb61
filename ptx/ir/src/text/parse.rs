//! Parses IR. Values and blocks may have any names. The result is not yet verified.

use std::str::FromStr;

use rustc_hash::FxHashMap;

use super::literal::{parse_constant, parse_type};
use super::mnemonic::Mnemonic;
use crate::abi::Fault;
use crate::{
    Block, Error, Function, Op, Program, SourceLocation, StackSlotData, Terminator, Type, Value,
};

struct Line<'a> {
    number: usize,
    is_label: bool,
    /// Punctuation other than `=` and braces only separates words.
    words: Vec<&'a str>,
}

impl<'a> Line<'a> {
    fn new((index, text): (usize, &'a str)) -> Self {
        let code = text.split(';').next().unwrap_or_default();
        let words = code.split([' ', '\t', ',', ':', '(', ')']).filter(|word| !word.is_empty());
        let is_label = !code.starts_with([' ', '\t']) && code.contains(':');
        Self { number: index + 1, is_label, words: words.collect() }
    }

    fn error(&self, problem: String) -> Error {
        Error::invalid(format!("line {}: {problem}", self.number))
    }
}

impl FromStr for Program {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let lines = text.lines().enumerate().map(Line::new);
        let mut lines = lines.filter(|line| !line.words.is_empty());
        let mut program = Self::default();
        while let Some(line) = lines.next() {
            let number = |word| number(word).map_err(|problem| line.error(problem));
            match line.words[..] {
                ["lock_step"] => program.lock_step = true,
                ["shared", bytes] => program.shared_bytes = number(bytes)?,
                ["dynamic_shared_align", bytes] => program.dynamic_shared_align = number(bytes)?,
                ["function", name, ref types @ .., "{"] => {
                    let function = signature(name, types).map_err(|problem| line.error(problem))?;
                    let body: Vec<_> = lines.by_ref().take_while(|it| it.words != ["}"]).collect();
                    program.functions.push(Parser::run(function, &body)?);
                }
                _ => return Err(line.error("expected a function".into())),
            }
        }
        Ok(program)
    }
}

fn number(word: &str) -> Result<u32, String> {
    word.parse().map_err(|_| format!("`{word}` is no number"))
}

fn ty(word: &str) -> Result<Type, String> {
    parse_type(word).ok_or_else(|| format!("`{word}` is no type"))
}

fn signature(name: &str, words: &[&str]) -> Result<Function, String> {
    let mut lists = words.split(|&word| word == "->");
    let mut types = || -> Result<Vec<Type>, String> {
        lists.next().unwrap_or_default().iter().map(|word| ty(word)).collect()
    };
    Ok(Function {
        name: name.into(),
        parameters: types()?,
        results: types()?,
        ..Function::default()
    })
}

struct Parser<'a> {
    function: Function,
    blocks: FxHashMap<&'a str, Block>,
    values: FxHashMap<&'a str, Value>,
    current: Option<Block>,
}

impl<'a> Parser<'a> {
    fn run(function: Function, lines: &[Line<'a>]) -> Result<Function, Error> {
        let mut parser = Self {
            function,
            blocks: FxHashMap::default(),
            values: FxHashMap::default(),
            current: None,
        };
        // Phis and jumps refer ahead, so all names come first.
        for line in lines {
            parser.declare(line).map_err(|problem| line.error(problem))?;
        }
        for line in lines {
            parser.line(line).map_err(|problem| line.error(problem))?;
        }
        Ok(parser.function)
    }

    fn blank(&mut self) -> Value {
        self.function.create(Op::Phi, Type::Void, &[], SourceLocation::default())
    }

    fn declare(&mut self, line: &Line<'a>) -> Result<(), String> {
        let name = line.words[0];
        let is_repeated = if line.is_label {
            self.blocks.insert(name, self.function.add_block()).is_some()
        } else if line.words.contains(&"=") {
            let value = self.blank();
            self.values.insert(name, value).is_some()
        } else {
            false
        };
        if is_repeated { Err(format!("`{name}` is defined twice")) } else { Ok(()) }
    }

    fn line(&mut self, line: &Line) -> Result<(), String> {
        if line.is_label {
            return self.label(&line.words);
        }
        match (self.current, &line.words[..]) {
            (None, &[_, name]) => self.function.variables.push(ty(name)?),
            (None, &[_, size, "align", align]) => {
                self.function
                    .slots
                    .push(StackSlotData { size: number(size)?, align: number(align)? });
            }
            (None, _) => return Err("expected a variable, a stack slot or a label".into()),
            (Some(block), &[name, "=", ref rest @ ..]) => {
                self.instruction(block, self.values[name], Type::Void, rest)?;
            }
            (Some(block), &[name, result, "=", ref rest @ ..]) => {
                self.instruction(block, self.values[name], ty(result)?, rest)?;
            }
            (Some(block), words) => match self.terminator(words)? {
                Some(terminator) => self.function[block].terminator = terminator,
                None => {
                    let value = self.blank();
                    self.instruction(block, value, Type::Void, words)?;
                }
            },
        }
        Ok(())
    }

    fn label(&mut self, words: &[&str]) -> Result<(), String> {
        let block = self.block(words[0])?;
        self.current = Some(block);
        for &word in &words[1..] {
            match word {
                "no_unroll" => self.function[block].no_unroll = true,
                "from" => {}
                _ => {
                    let source = self.block(word)?;
                    self.function[block].phi_sources.push(source);
                }
            }
        }
        Ok(())
    }

    fn block(&self, name: &str) -> Result<Block, String> {
        self.blocks.get(name).copied().ok_or_else(|| format!("there is no block `{name}`"))
    }

    fn operand(&mut self, word: &str) -> Result<Value, String> {
        match (self.values.get(word), parse_constant(word)) {
            (Some(&value), _) => Ok(value),
            (None, Some((ty, bits))) => Ok(self.function.constant(ty, bits)),
            (None, None) => Err(format!("there is no value `{word}`")),
        }
    }

    fn operands(&mut self, words: &[&str]) -> Result<Vec<Value>, String> {
        words.iter().map(|word| self.operand(word)).collect()
    }

    fn instruction(
        &mut self,
        block: Block,
        value: Value,
        ty: Type,
        mut words: &[&str],
    ) -> Result<(), String> {
        let name = words.split_off_first().ok_or("expected an operation")?;
        let op =
            Op::from_mnemonic(name).ok_or_else(|| format!("there is no operation `{name}`"))?;
        if let Some(place) = words.last().and_then(|word| word.strip_prefix('@')) {
            let (unit, line) = place.split_once('/').unwrap_or(("0", place));
            self.function[value].location =
                SourceLocation { unit: number(unit)?, line: number(line)? };
            words.split_off_last();
        }
        self.function[value].args = self.operands(words)?.into();
        self.function[value].op = op;
        self.function[value].ty = ty;
        let data = &mut self.function[block];
        if op == Op::Phi {
            data.phis.push(value)
        } else {
            data.body.push(value)
        }
        Ok(())
    }

    /// Gives nothing if the words are no terminator.
    fn terminator(&mut self, words: &[&str]) -> Result<Option<Terminator>, String> {
        Ok(Some(match *words {
            ["open"] => Terminator::Open,
            ["exit"] => Terminator::Exit,
            ["jump", target] => Terminator::Jump(self.block(target)?),
            ["branch", condition, then, otherwise] => Terminator::Branch {
                condition: self.operand(condition)?,
                then: self.block(then)?,
                otherwise: self.block(otherwise)?,
            },
            ["switch", selector, ref cases @ .., default] => {
                let case = |words: &[&str]| match *words {
                    [value, "->", target] => Ok((number(value)?, self.block(target)?)),
                    _ => Err(String::from("expected a case, such as `3 -> b1`")),
                };
                let cases = cases.chunks(3).map(case).collect::<Result<_, _>>()?;
                Terminator::Switch {
                    selector: self.operand(selector)?,
                    cases,
                    default: self.block(default)?,
                }
            }
            ["return", ref values @ ..] => Terminator::Return(self.operands(values)?),
            [word] => {
                return Ok(word
                    .strip_prefix("trap.")
                    .and_then(Fault::from_mnemonic)
                    .map(Terminator::Trap));
            }
            _ => return Ok(None),
        }))
    }
}
