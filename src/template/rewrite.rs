//! Rewrites minijinja's instructions, so that none and booleans behave as in rules and all work is charged for.

use minijinja::Value;
use minijinja::machinery::{Instruction, Instructions};

use super::filters::{self, WEIGH_ONE, WEIGH_SEARCHED, WEIGH_SEVERAL};

const UNCACHED: u8 = !0;
/// These neither look inside their subject nor wrap it.
const SHALLOW_FILTERS: [&str; 7] = ["count", "d", "default", "first", "last", "length", "required"];

/// The instructions with their weighings, our filters in place of some operators, and every jump relocated.
pub(super) fn rewrite<'s>(original: &Instructions<'s>) -> Vec<Instruction<'s>> {
    let (mut code, mut moved) = (Vec::new(), Vec::new());
    for instruction in (0..).map_while(|index| original.get(index)) {
        moved.push(code.len() as u32);
        code.extend(expand(instruction.clone()));
    }
    moved.push(code.len() as u32);
    for instruction in &mut code {
        if let (_, Change::Relocate(to)) = classify(instruction) {
            *to = moved.get(*to as usize).copied().unwrap_or(*to);
        }
    }
    code.shrink_to_fit();
    code
}

/// What is charged for before an instruction runs.
enum Weighing {
    /// This many values from the top of the stack.
    Operands(usize),
    /// The value under the top one.
    Second,
    /// The value under the top one, and the container on top in which it is looked for.
    Search,
    /// No value, which notes the fuel used so far. It is for instructions that can repeat without operands.
    Checkpoint,
}

/// How an instruction itself is rewritten.
enum Change<'i, 's> {
    Keep,
    /// It holds this index of another instruction, which moves.
    Relocate(&'i mut u32),
    /// It is a binary operator that would treat none and booleans in Python's way, and this filter replaces it.
    ReplaceWith(&'static str),
    /// It applies the filter of this name, which may have an adapter.
    Adapt(&'i mut &'s str),
    /// It is a slice, which goes between two filters of ours.
    WrapSlice,
}

/// Decides what is done with each instruction. There is no wildcard arm and no `..`, so that a minijinja with a new
/// instruction or operand fails to compile here, and no jump or costly operation slips through.
fn classify<'i, 's>(instruction: &'i mut Instruction<'s>) -> (Weighing, Change<'i, 's>) {
    use Change::{Adapt, Keep, Relocate, ReplaceWith, WrapSlice};
    use Instruction as I;
    use Weighing::{Checkpoint, Operands, Search, Second};
    match instruction {
        I::Iterate(to) => (Checkpoint, Relocate(to)),
        I::Jump(to)
        | I::JumpIfFalse(to)
        | I::JumpIfFalseOrPop(to)
        | I::JumpIfTrueOrPop(to)
        | I::BuildMacro(_, to, _) => (Operands(0), Relocate(to)),

        I::StringConcat => (Operands(2), ReplaceWith(filters::CONCAT)),
        I::Eq => (Operands(2), ReplaceWith(filters::EQUAL)),
        I::Ne => (Operands(2), ReplaceWith(filters::UNEQUAL)),
        I::Slice => (Operands(4), WrapSlice),
        I::ApplyFilter(name, count, _) => {
            let weighed = count.filter(|_| !SHALLOW_FILTERS.contains(name));
            (Operands(weighed.unwrap_or(0).into()), Adapt(name))
        }

        I::CallFunction(_, _) => (Checkpoint, Keep),
        I::SetAttr(_) => (Second, Keep),
        I::In => (Search, Keep),
        I::PerformTest(name, Some(1), _) if *name != "ready" => (Operands(0), Keep),
        I::PerformTest(_, count, _) => (Operands(count.unwrap_or(0).into()), Keep),
        I::CallMethod(_, count) => (Operands(count.unwrap_or(0).saturating_sub(1).into()), Keep),
        I::BuildList(count) | I::BuildTuple(count) => (Operands(count.unwrap_or(0)), Keep),
        I::UnpackLists(count) | I::MergeKwargs(count) => (Operands(*count), Keep),
        I::BuildMap(pairs) | I::BuildKwargs(pairs) => (Operands(2 * *pairs), Keep),
        I::GetItem => (Operands(1), Keep),
        I::Add | I::Mul | I::Lt | I::Lte | I::Gt | I::Gte | I::CompareAndPreserve(_) => (Operands(2), Keep),

        // Arithmetic and logic.
        I::Sub | I::Div | I::IntDiv | I::Rem | I::Pow | I::Neg | I::Not | I::IsUndefined => (Operands(0), Keep),
        // Variables and the stack.
        I::Lookup(_) | I::StoreLocal(_) | I::GetAttr(_) | I::LoadConst(_) => (Operands(0), Keep),
        I::UnpackList(_) | I::DupTop | I::DiscardTop | I::Swap => (Operands(0), Keep),
        // Output.
        I::Emit | I::EmitRaw(_) | I::BeginCapture(_) | I::EndCapture => (Operands(0), Keep),
        I::PushAutoEscape | I::PopAutoEscape => (Operands(0), Keep),
        // Frames and calls. The indexes that these go to are noted while the rewritten code runs.
        I::PushLoop(_) | I::PushWith | I::PushDidNotIterate | I::PopFrame | I::PopLoopFrame => (Operands(0), Keep),
        I::CallObject(_) | I::FastRecurse | I::Return | I::Enclose(_) | I::GetClosure => (Operands(0), Keep),
    }
}

/// The instructions that stand for one. A jump among them still has its old target.
fn expand(mut instruction: Instruction<'_>) -> Vec<Instruction<'_>> {
    let (weighing, change) = classify(&mut instruction);
    let mut code = weigh(weighing);
    match change {
        Change::Keep | Change::Relocate(_) => code.push(instruction),
        Change::ReplaceWith(name) => code.push(filter(name, 2)),
        Change::Adapt(name) => {
            *name = filters::adapter(name).unwrap_or(name);
            code.push(instruction);
        }
        Change::WrapSlice => {
            let (before, after) = (filter(filters::BEFORE_SLICE, 4), filter(filters::AFTER_SLICE, 2));
            code.extend([before, Instruction::UnpackList(5), instruction, after]);
        }
    }
    code
}

/// The instructions that do a weighing. They leave the stack as it was.
fn weigh<'s>(weighing: Weighing) -> Vec<Instruction<'s>> {
    use Instruction::{DiscardTop, LoadConst, Swap, UnpackList};
    let one = || filter(WEIGH_ONE, 1);
    match weighing {
        Weighing::Operands(0) => Vec::new(),
        Weighing::Operands(1) => vec![one()],
        Weighing::Operands(count) => vec![filter(WEIGH_SEVERAL, count), UnpackList(count)],
        Weighing::Second => vec![Swap, one(), Swap],
        Weighing::Search => vec![Swap, one(), Swap, filter(WEIGH_SEARCHED, 1)],
        Weighing::Checkpoint => vec![LoadConst(Value::UNDEFINED), one(), DiscardTop],
    }
}

fn filter(name: &str, arguments: usize) -> Instruction<'_> {
    Instruction::ApplyFilter(name, Some(arguments as u16), UNCACHED)
}
