//! Generates the types and the table of each maths library.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::Path;

use heck::ToSnakeCase;
use quote::ToTokens;
use regex::Regex;
use syn::{ForeignItem, Item, Signature};

use crate::{Result, table};

pub struct Library {
    stem: &'static str,
    /// The crate in `zluda_libs`.
    folder: &'static str,
    headers: &'static [&'static str],
    /// Matches the names that the library declares.
    names: &'static str,
    status: &'static str,
    /// Matches a function that is one of a family for several element types, and captures the family.
    typed: Option<&'static str>,
}

pub const LIBRARIES: [Library; 8] = [
    Library {
        stem: "cublas",
        folder: "blas",
        headers: &["cublas_v2.h"],
        names: "cublas.*|CUBLAS_.*",
        status: "cublasStatus_t",
        typed: Some(
            "^cublas(?:I[sdcz](am(?:ax|in))|(?:Sc|Dz)(nrm2|asum)|(?:Cs|Zd)(scal|rot)|(?:[SDCZH]|[HT]S[HST])([a-z].*))$",
        ),
    },
    Library {
        stem: "cublasLt",
        folder: "blas",
        headers: &["cublasLt.h"],
        names: "cublasLt.*|CUBLASLT_.*",
        status: "cublasStatus_t",
        typed: None,
    },
    Library {
        stem: "cufft",
        folder: "fft",
        headers: &["cufftXt.h"],
        names: "cufft.*|CUFFT_.*",
        status: "cufftResult_t",
        typed: None,
    },
    Library {
        stem: "curand",
        folder: "rand",
        headers: &["curand.h"],
        names: "curand.*|CURAND_.*",
        status: "curandStatus",
        typed: None,
    },
    Library {
        stem: "cudnn",
        folder: "dnn",
        headers: &["cudnn.h"],
        names: "cudnn.*|CUDNN_.*",
        status: "cudnnStatus_t",
        typed: None,
    },
    Library {
        stem: "cusolver",
        folder: "solver",
        headers: &["cusolverDn.h"],
        names: "cusolver.*|CUSOLVER_.*",
        status: "cusolverStatus_t",
        typed: Some("^cusolverDn[SDCZ]([a-z].*)$"),
    },
    Library {
        stem: "cusparse",
        folder: "sparse",
        headers: &["cusparse.h"],
        names: "cusparse.*|CUSPARSE_.*",
        status: "cusparseStatus_t",
        typed: Some("^cusparse[SDCZ]([a-z].*)$"),
    },
    Library {
        stem: "nccl",
        folder: "nccl",
        headers: &["nccl.h"],
        names: "p?nccl.*|NCCL_.*",
        status: "ncclResult_t",
        typed: None,
    },
];

/// The core has these, so that all libraries share them.
const SHARED_TYPES: &str = "__half.*|__nv_bfloat16.*|float2|double2|cu(Float|Double)?Complex|CUstream_st|\
                            cudaStream_t|cudaDataType.*|libraryPropertyType.*|FILE|_IO_.*|__off.*";

/// Words that only look like a letter for a type, and a family after it.
const UNTYPED: &str = "^cu[a-zA-Z]*?(Set|Create|Destroy|Copy|Dot|Scal|Swap|Shutdown)|\
                       ^cusparse(Sp|Dn|Dense|Scatter|Const|(Coo|Csr|Csc)[A-Z2])";

impl Library {
    /// Each file's path in the repository, and its text.
    pub fn render(&self, includes: &[&str], symbols: &Path) -> Result<[(String, String); 2]> {
        let (mut types, mut functions) = (Vec::new(), BTreeMap::new());
        for item in self.declarations(includes)?.items {
            match item {
                Item::ForeignMod(block) => {
                    functions.extend(block.items.into_iter().filter_map(|item| match item {
                        ForeignItem::Fn(it) => Some((it.sig.ident.to_string(), it.sig)),
                        _ => None,
                    }));
                }
                other => types.push(other),
            }
        }
        let exported = std::fs::read_to_string(symbols.join(self.stem))?;
        let table = self.render_table(&functions, exported.lines().collect())?;
        let place =
            format!("zluda_libs/{}/src/generated/{}", self.folder, self.stem.to_snake_case());
        Ok([
            (format!("{place}.rs"), self.render_types(types)),
            (format!("{place}_table.rs"), table),
        ])
    }

    fn declarations(&self, includes: &[&str]) -> Result<syn::File> {
        let source: String = self.headers.iter().map(|it| format!("#include <{it}>\n")).collect();
        let bindings = bindgen::builder()
            .header_contents("wrapper.hpp", &source)
            .clang_args(includes.iter().flat_map(|folder| ["-I", folder]))
            .allowlist_item(self.names)
            .blocklist_type(SHARED_TYPES)
            .prepend_enum_name(false)
            .generate_comments(false)
            .layout_tests(false)
            .use_core()
            .ctypes_prefix("ctypes")
            .formatter(bindgen::Formatter::None)
            .generate()?;
        Ok(syn::parse_file(&bindings.to_string().replace("ctypes :: ", ""))?)
    }

    fn render_types(&self, items: Vec<Item>) -> String {
        let mut names = String::new();
        for item in &items {
            if let Item::Const(constant) = item
                && constant.ty.to_token_stream().to_string() == self.status
            {
                names += &format!("    ({0}, c\"{0}\"),\n", constant.ident);
            }
        }
        let types = prettyplease::unparse(&syn::File { shebang: None, attrs: Vec::new(), items });
        format!(
            "pub use libs_core::c::*;\n\n{types}\
             pub const STATUS_NAMES: &[(u32, &core::ffi::CStr)] = &[\n{names}];\n"
        )
    }

    fn render_table(
        &self,
        declared: &BTreeMap<String, Signature>,
        exported: BTreeSet<&str>,
    ) -> Result<String> {
        let typed = self.typed.map(Regex::new).transpose()?;
        let untyped = Regex::new(UNTYPED)?;
        let (mut rows, mut undeclared) = (String::new(), String::new());
        for symbol in exported {
            let Some(signature) = declared.get(symbol) else {
                writeln!(undeclared, "    {symbol};")?;
                continue;
            };
            let plain = self.plain_name(symbol);
            let family = typed.as_ref().filter(|_| !untyped.is_match(plain)).and_then(|typed| {
                Some(
                    typed
                        .captures(plain)?
                        .iter()
                        .skip(1)
                        .flatten()
                        .next()?
                        .as_str()
                        .to_snake_case(),
                )
            });
            let function = family.unwrap_or_else(|| plain.into());
            let parameters = table::parameters(signature);
            let result = match &signature.output {
                syn::ReturnType::Default => "()".into(),
                syn::ReturnType::Type(_, ty) => ty.to_token_stream().to_string().replace("* ", "*"),
            };
            writeln!(rows, "    {symbol} {function} ({parameters}) -> {result};")?;
        }
        Ok(format!("libs_core::exports! {{\n{rows}    @undeclared\n{undeclared}}}\n"))
    }

    /// Without what only marks an index width, or a twin for profilers.
    fn plain_name<'a>(&self, symbol: &'a str) -> &'a str {
        if self.stem != "cublas" {
            return symbol.strip_prefix('p').unwrap_or(symbol);
        }
        symbol.trim_end_matches("_64").trim_end_matches("_v2")
    }
}
