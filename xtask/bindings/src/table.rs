//! Pairs each exported symbol with the release that introduced it.

use std::collections::BTreeMap;
use std::fmt::Write;

use quote::ToTokens;
use syn::{FnArg, Signature};

use crate::Result;

/// A function's name without suffixes, and whether it uses the per-thread default stream.
type Family = (String, bool);

fn without_stream_suffix(symbol: &str) -> &str {
    symbol.strip_suffix("_ptds").or_else(|| symbol.strip_suffix("_ptsz")).unwrap_or(symbol)
}

/// Splits `cuMemcpyHtoD_v2_ptds` into its family and the number 2.
fn split(symbol: &str) -> (Family, u32) {
    let plain = without_stream_suffix(symbol);
    let numbered = plain.rsplit_once("_v").and_then(|(name, n)| Some((name, n.parse().ok()?)));
    let (name, number) = numbered.unwrap_or((plain, 1));
    ((name.to_owned(), plain != symbol), number)
}

pub fn parameters(signature: &Signature) -> String {
    let typed = signature.inputs.iter().filter_map(|input| match input {
        FnArg::Typed(typed) => Some(typed.to_token_stream().to_string()),
        FnArg::Receiver(_) => None,
    });
    typed.collect::<Vec<_>>().join(", ").replace(" : ", ": ").replace("* ", "*")
}

/// The n-th symbol of a family belongs to the n-th of its `PFN_<name>_v<release>` types.
pub fn render(functions: Vec<Signature>, pointer_types: Vec<String>) -> Result<String> {
    let mut releases: BTreeMap<Family, Vec<u32>> = BTreeMap::new();
    for name in &pointer_types {
        let (family, release) = split(name.trim_start_matches("PFN_"));
        releases.entry(family).or_default().push(release);
    }
    let mut families: BTreeMap<Family, BTreeMap<u32, Signature>> = BTreeMap::new();
    for function in functions {
        let (family, number) = split(&function.ident.to_string());
        families.entry(family).or_default().insert(number, function);
    }

    let mut rows = String::new();
    for (family, symbols) in families {
        let mut releases = releases.remove(&family).unwrap_or_default();
        releases.sort_unstable();
        let (name, per_thread) = family;
        if releases.len() != symbols.len() {
            return Err(format!("the variants of {name} do not match its pointer types").into());
        }
        for (signature, since) in symbols.values().zip(releases) {
            let symbol = signature.ident.to_string();
            let (plain, parameters) = (without_stream_suffix(&symbol), parameters(signature));
            writeln!(
                rows,
                "    {symbol} [\"{name}\" {since} {per_thread} {plain}] ({parameters});"
            )?;
        }
    }
    if let Some((name, _)) = releases.keys().next() {
        return Err(format!("{name} has a pointer type but no declaration").into());
    }
    Ok(format!(
        "/// Hands the API table to the macro `$expand`. [`crate::cuda`] describes the rows.\n\
         #[macro_export]\n\
         macro_rules! cuda_api {{ ($expand:ident) => {{ $expand! {{\n{rows}}} }} }}\n"
    ))
}
