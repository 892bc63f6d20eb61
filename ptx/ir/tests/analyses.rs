//! File tests. Each file in `analyses/` names an analysis and has a kernel, and after a line of dashes
//! the result. `UPDATE_EXPECT=1` rewrites that part.

use std::fs;

use expect_test::expect_file;
use ptx_ir::analysis::*;
use ptx_ir::{Block, BlockShape, Function, Level, Names, Program, verify};

const DIVIDER: &str = "; ----\n";

fn list(blocks: impl IntoIterator<Item = Block>) -> String {
    blocks.into_iter().map(|block| block.to_string()).collect::<Vec<_>>().join(" ")
}

fn report(analysis: &str, function: &Function) -> Vec<String> {
    if let Err(error) = verify(function, Level::Simt) {
        return vec![error.to_string()];
    }
    let (cfg, names) = (Cfg::of(function), Names::of(function));
    let loops = Loops::of(&cfg);
    let blocks = cfg.reverse_postorder().iter().copied();
    match analysis {
        "cfg" => blocks
            .map(|it| format!("{it} from {}", list(cfg.predecessors(it).iter().copied())))
            .collect(),
        "dominators" => blocks.map(|it| list(Dominators::of(&cfg).chain(it))).collect(),
        "loops" => loops.headers().map(|it| list(loops.blocks(it).iter().copied())).collect(),
        "components" => {
            let edges = blocks.flat_map(|from| {
                cfg.successors(from).iter().map(move |to| (from.index(), to.index()))
            });
            components(cfg.size(), edges)
                .into_iter()
                .map(|it| list(it.into_iter().map(Block::from_index)))
                .collect()
        }
        "liveness" => {
            let live = live_into(function, &function.block_ids().collect::<Vec<_>>()).into_iter();
            live.map(|(value, at)| {
                format!("{} in {}", names.value(value), list(at.into_iter().map(Block::from_index)))
            })
            .collect()
        }
        "spin-loops" => spin_loops(function, &cfg, &loops)
            .iter()
            .map(|it| format!("{} reads {}", it.header, names.value(it.read)))
            .collect(),
        "pressure" => {
            vec![register_pressure(function, |it| function[it].ty.bytes() / 4).to_string()]
        }
        "uniformity" => uniformity(function, &cfg, &loops),
        _ => panic!("there is no analysis `{analysis}`"),
    }
}

fn uniformity(function: &Function, cfg: &Cfg, loops: &Loops) -> Vec<String> {
    let shape = BlockShape::exactly([64, 1, 1]);
    let given =
        Assumptions { shape, lanes: 8, widest: Agreement::Block, is_simultaneous: &|_| true };
    let (uniformity, names) = (Uniformity::of(function, cfg, loops, given), Names::of(function));
    let mut lines = Vec::new();
    for &block in cfg.reverse_postorder() {
        lines.push(format!("{block}: run together by the {:?}", uniformity.presence(block)));
        for &value in function[block].phis.iter().chain(&function[block].body) {
            let (facts, name) = (uniformity.at_definition(value), names.value(value));
            lines.push(match facts.agreement() {
                _ if facts.is_varying() => format!("  {name}: varying"),
                Agreement::Thread => format!("  {name}: affine {:?}", uniformity.offsets(facts)),
                agreement => format!("  {name}: uniform in the {agreement:?}"),
            });
        }
    }
    lines
}

#[test]
fn analyses_give_the_expected_results() {
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/analyses")).unwrap() {
        let path = entry.unwrap().path();
        let text = fs::read_to_string(&path).unwrap();
        let input = text.split(DIVIDER).next().unwrap();
        let analysis = input.lines().find_map(|line| line.strip_prefix("; analysis: ")).unwrap();
        let program: Program = input.parse().unwrap_or_else(|error| panic!("{error}\n{input}"));
        let lines = report(analysis, &program.functions[0]);
        expect_file![path].assert_eq(&format!("{input}{DIVIDER}{}\n", lines.join("\n")));
    }
}
