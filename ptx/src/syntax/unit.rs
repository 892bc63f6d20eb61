//! The top level of a unit.

use std::sync::Arc;

use ptx_ir::{Error, ErrorKind};

use super::lexer::{Kind, Token};
use super::parser::Parser;
use super::{Function, Linkage, Position, Space, Span, Text, Variable};
use crate::limits;

const NEWEST_MAJOR_VERSION: u32 = 9;
/// The newest version whose instructions and special registers are all listed here.
const LISTED_VERSION: (u32, u32) = (9, 0);

/// Before this version, a kernel declared its parameters in its body.
const PARAMETER_LIST_VERSION: (u32, u32) = (1, 4);

#[derive(Clone, Copy, Debug, Default)]
pub struct Header {
    pub version: (u32, u32),
    /// The 80 of `sm_80`.
    pub architecture: u32,
}

impl Header {
    /// An unknown opcode may then be legal, and must fail only the kernels that use it.
    pub fn may_have_unknown_instructions(&self) -> bool {
        self.version > LISTED_VERSION
    }
}

pub enum Item {
    Function(Linkage, Function),
    Variable(Linkage, Variable),
    /// A `.global` or `.const` variable that is declared inside a body. Its name among the unit's
    /// items is [`Variable::inner_name`].
    Inner(Variable),
    Alias {
        name: Span,
        target: Span,
        position: Position,
    },
}

impl Variable {
    /// The name of one that is declared outside functions.
    pub fn outer_name(&self, text: &Text) -> String {
        let stem = text.slice(self.name);
        self.member.map_or_else(|| stem.into(), |index| format!("{stem}{index}"))
    }

    pub fn inner_name(&self, text: &Text) -> String {
        format!("{}@{}", text.slice(self.name), self.name.start)
    }
}

/// Calls `each` with every top-level item, in order.
pub fn parse_unit(
    text: &Text,
    mut each: impl FnMut(Item) -> Result<(), Error>,
) -> Result<Header, Error> {
    let mut parser = Parser::new(text, Position { offset: 0, line: 1 });
    parser.unit(&mut each).map_err(|error| parser.blame(error))
}

/// What the items so far mean for those that follow.
#[derive(Default)]
struct Earlier {
    header: Header,
    registers: Arc<Vec<Variable>>,
    range_members: u64,
}

type Each<'e> = &'e mut dyn FnMut(Item) -> Result<(), Error>;

impl Parser<'_> {
    fn unit(&mut self, each: Each) -> Result<Header, Error> {
        if self.dotted() != Some("version") {
            return Err(self.expected("`.version` at the start of the PTX"));
        }
        let mut earlier = Earlier::default();
        while self.token.kind != Kind::End {
            self.start_statement();
            let header = &mut earlier.header;
            if self.eat_dotted("version") {
                header.version = self.version()?;
            } else if self.eat_dotted("target") {
                header.architecture = header.architecture.max(self.target()?);
            } else if self.eat_dotted("address_size") {
                if self.count()? != 64 {
                    return Err(Error::unsupported("only 64-bit addresses are supported"));
                }
            } else if self.eat_dotted("section") {
                self.advance();
                self.skip_block(|_| Ok(()))?;
            } else if self.eat_dotted("alias") {
                let name = self.name()?;
                self.expect(b',')?;
                each(Item::Alias { name, target: self.name()?, position: self.statement })?;
                self.expect(b';')?;
            } else if !self.skip_annotation()? && !self.eat(b';') {
                self.item(&mut earlier, each)?;
            }
        }
        Ok(earlier.header)
    }

    fn version(&mut self) -> Result<(u32, u32), Error> {
        let parts = self.current().split_once('.');
        let version = parts.and_then(|(major, minor)| major.parse().ok().zip(minor.parse().ok()));
        let (major, minor) = version.ok_or_else(|| self.expected("a version such as 8.0"))?;
        if major > NEWEST_MAJOR_VERSION {
            let message = format!("PTX {major}.{minor} is newer than {NEWEST_MAJOR_VERSION}.x");
            return Err(Error::new(ErrorKind::Version, message));
        }
        self.advance();
        Ok((major, minor))
    }

    fn target(&mut self) -> Result<u32, Error> {
        let words = self.list(|p| p.take(Kind::Word, "a target"))?;
        let number = |word: &&str| {
            let rest = word.strip_prefix("sm_").or_else(|| word.strip_prefix("compute_"))?;
            rest.trim_end_matches(char::is_alphabetic).parse().ok()
        };
        Ok(words.iter().find_map(number).unwrap_or(0))
    }

    pub fn linkage(&mut self) -> Linkage {
        let mut linkage = Linkage::Private;
        loop {
            linkage = match (self.dotted(), linkage) {
                (Some("extern"), _) => Linkage::Extern,
                (Some("weak"), _) => Linkage::Weak,
                (Some("common"), _) => Linkage::Common,
                (Some("visible"), Linkage::Private) => Linkage::Visible,
                (Some("visible"), _) => linkage,
                _ => return linkage,
            };
            self.advance();
        }
    }

    fn item(&mut self, earlier: &mut Earlier, each: Each) -> Result<(), Error> {
        let linkage = self.linkage();
        if matches!(self.dotted(), Some("entry" | "func")) {
            let function = self.function(earlier, each)?;
            return each(Item::Function(linkage, function));
        }
        if !self.at_declaration() {
            return Err(self.expected("a function or a variable"));
        }
        for variable in self.declaration()? {
            match (variable.space, variable.range) {
                (Space::Parameter, _) => {
                    return Err(Error::invalid("parameters belong inside functions"));
                }
                (Space::Register, _) => {
                    Arc::make_mut(&mut earlier.registers).push(variable);
                    let count = earlier.registers.len() as u64;
                    limits::check(count, limits::OUTER_REGISTERS, "registers outside functions")?;
                }
                (_, None) => each(Item::Variable(linkage, variable))?,
                (_, Some(count)) => {
                    earlier.range_members += u64::from(count);
                    limits::check(
                        earlier.range_members,
                        limits::RANGE_MEMBERS,
                        "variables in ranges",
                    )?;
                    for member in (0..count).map(Some) {
                        each(Item::Variable(
                            linkage,
                            Variable { range: None, member, ..variable.clone() },
                        ))?;
                    }
                }
            }
        }
        Ok(())
    }

    fn function(&mut self, earlier: &Earlier, each: Each) -> Result<Function, Error> {
        let is_kernel = self.advance() == ".entry";
        if self.eat_dotted("attribute") {
            self.attributes()?;
        }
        let (name, signature) = self.signature()?;
        let in_memory = signature.parameters.iter().all(|p| p.space == Space::Parameter);
        if is_kernel && !(signature.results.is_empty() && in_memory) {
            return Err(Error::invalid(
                "a kernel takes only `.param` parameters, and has no result",
            ));
        }
        let mut function = Function {
            name,
            position: self.statement,
            is_kernel,
            signature,
            max_threads: None,
            required_threads: None,
            needs_cluster: false,
            body: None,
            outer_registers: if is_kernel { earlier.registers.clone() } else { Arc::default() },
        };
        self.function_directives(&mut function)?;
        if self.at(b'{') {
            function.body = Some(self.token.position());
            let has_inner_parameters = is_kernel && earlier.header.version < PARAMETER_LIST_VERSION;
            self.skip_body(
                has_inner_parameters.then_some(&mut function.signature.parameters),
                each,
            )?;
        } else if !matches!(self.token.kind, Kind::End | Kind::Dotted) {
            // Old compilers left the semicolon out.
            self.expect(b';')?;
        }
        Ok(function)
    }

    fn function_directives(&mut self, function: &mut Function) -> Result<(), Error> {
        loop {
            if self.eat_dotted("maxntid") {
                function.max_threads = Some(self.extent()?);
            } else if self.eat_dotted("reqntid") {
                function.required_threads = Some(self.extent()?);
            } else if self.eat_dotted("reqnctapercluster") {
                function.needs_cluster |= self.extent()? != [1; 3];
            } else if self.eat_dotted("explicitcluster") || self.eat_dotted("blocksareclusters") {
                function.needs_cluster = true;
            } else if !self.skip_annotation()? && !self.skip_tuning()? {
                return Ok(());
            }
        }
    }

    /// Skips a directive that only guides NVIDIA's register allocation or tools.
    pub fn skip_tuning(&mut self) -> Result<bool, Error> {
        match self.dotted() {
            Some("noreturn") => drop(self.advance()),
            Some(
                "maxnreg"
                | "minnctapersm"
                | "maxnctapersm"
                | "maxclusterrank"
                | "abi_preserve"
                | "abi_preserve_control"
                | "local_maxnreg"
                | "minperctamemory"
                | "language",
            ) => {
                self.advance();
                self.list(|p| match p.token.kind {
                    Kind::String => Ok(p.advance()),
                    _ => p.take(Kind::Number, "a number"),
                })?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// One to three sizes.
    fn extent(&mut self) -> Result<[u32; 3], Error> {
        let sizes = self.list(Self::integer)?;
        if sizes.len() > 3 || sizes.iter().any(|&size| size == 0 || size > u32::MAX.into()) {
            return Err(Error::invalid("expected one to three positive sizes"));
        }
        Ok([0, 1, 2].map(|axis| sizes.get(axis).map_or(1, |&size| size as u32)))
    }

    /// Skips a body, but for the variables in it that need a place in the module's memory, or among `parameters`.
    fn skip_body(
        &mut self,
        mut parameters: Option<&mut Vec<Variable>>,
        each: Each,
    ) -> Result<(), Error> {
        let text = self.text;
        let mut read_up_to = 0;
        self.skip_block(|directive| {
            let fresh = directive.span.start >= read_up_to;
            if fresh && matches!(text.slice(directive.span), ".global" | ".const") {
                let mut parser = Parser::new(text, directive.position());
                // What is no declaration is left for the body's parser to judge.
                let variables = parser.declaration().unwrap_or_default();
                read_up_to = parser.token.span.start;
                variables.into_iter().try_for_each(|variable| each(Item::Inner(variable)))?;
            } else if let Some(parameters) = parameters.as_mut().filter(|_| fresh)
                && text.slice(directive.span) == ".param"
            {
                let mut parser = Parser::new(text, directive.position());
                parameters.extend(parser.declaration().unwrap_or_default());
                read_up_to = parser.token.span.start;
            }
            Ok(())
        })
    }

    /// Skips from `{` past its `}`, showing `directive` the directives that start statements.
    pub fn skip_block(
        &mut self,
        mut directive: impl FnMut(Token) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if !self.at(b'{') {
            return Err(self.expected("`{`"));
        }
        let mut depth = 1u32;
        while depth > 0 {
            self.token = self.lexer.next_landmark();
            match self.token.kind {
                Kind::Mark(b'{') => depth += 1,
                Kind::Mark(b'}') => depth -= 1,
                Kind::Dotted => directive(self.token)?,
                Kind::End | Kind::Bad => return Err(self.expected("`}`")),
                _ => {}
            }
        }
        self.advance();
        Ok(())
    }
}
