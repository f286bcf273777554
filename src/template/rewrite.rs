//! Rewrites minijinja's instructions, so that none and booleans behave as in rules and all work is charged for.

use minijinja::Value;
use minijinja::machinery::{Instruction, Instructions};

use super::filters::{self, WEIGH_ONE, WEIGH_SEARCHED, WEIGH_SEVERAL};

const UNCACHED: u8 = !0;
/// These neither look inside their subject nor wrap it.
const SHALLOW_FILTERS: [&str; 7] = ["count", "d", "default", "first", "last", "length", "required"];

pub(super) fn rewrite<'s>(original: &Instructions<'s>) -> Vec<Instruction<'s>> {
    let (mut code, mut moved) = (Vec::new(), Vec::new());
    for instruction in (0..).map_while(|index| original.get(index)) {
        moved.push(code.len() as u32);
        code.extend(weighing(instruction));
        code.extend(redirect(instruction));
    }
    moved.push(code.len() as u32);
    for instruction in &mut code {
        use Instruction::{BuildMacro, Iterate, Jump, JumpIfFalse, JumpIfFalseOrPop, JumpIfTrueOrPop};
        if let Jump(to)
        | JumpIfFalse(to)
        | JumpIfFalseOrPop(to)
        | JumpIfTrueOrPop(to)
        | Iterate(to)
        | BuildMacro(_, to, _) = instruction
        {
            *to = moved.get(*to as usize).copied().unwrap_or(*to);
        }
    }
    code.shrink_to_fit();
    code
}

fn filter(name: &str, arguments: usize) -> Instruction<'_> {
    Instruction::ApplyFilter(name, Some(arguments as u16), UNCACHED)
}

/// Sends the operators and filters that would treat none and booleans in Python's way to our own.
fn redirect<'s>(instruction: &Instruction<'s>) -> Vec<Instruction<'s>> {
    vec![match *instruction {
        Instruction::Slice => {
            let (before, after) = (filter(filters::BEFORE_SLICE, 4), filter(filters::AFTER_SLICE, 2));
            return vec![before, Instruction::UnpackList(5), Instruction::Slice, after];
        }
        Instruction::StringConcat => filter(filters::CONCAT, 2),
        Instruction::Eq => filter(filters::EQUAL, 2),
        Instruction::Ne => filter(filters::UNEQUAL, 2),
        Instruction::ApplyFilter(name, arguments, id) => {
            Instruction::ApplyFilter(filters::adapter(name).unwrap_or(name), arguments, id)
        }
        _ => instruction.clone(),
    }]
}

/// What weighs an instruction's operands, and leaves them on the stack.
fn weighing(instruction: &Instruction) -> Vec<Instruction<'static>> {
    use Instruction::*;
    let one = || filter(WEIGH_ONE, 1);
    let operands = match *instruction {
        // These repeat without operands; weighing nothing notes the fuel used so far.
        Iterate(_) | CallFunction(..) => return vec![LoadConst(Value::UNDEFINED), one(), DiscardTop],
        SetAttr(_) => return vec![Swap, one(), Swap],
        In => return vec![Swap, one(), Swap, filter(WEIGH_SEARCHED, 1)],
        ApplyFilter(name, ..) if SHALLOW_FILTERS.contains(&name) => 0,
        PerformTest(name, Some(1), _) if name != "ready" => 0,
        ApplyFilter(_, Some(count), _) | PerformTest(_, Some(count), _) => count.into(),
        CallMethod(_, Some(count)) => usize::from(count).saturating_sub(1),
        BuildList(Some(count)) | BuildTuple(Some(count)) | UnpackLists(count) | MergeKwargs(count) => count,
        BuildMap(pairs) | BuildKwargs(pairs) => 2 * pairs,
        GetItem => 1,
        Add | Mul | StringConcat | Eq | Ne | Lt | Lte | Gt | Gte | CompareAndPreserve(_) => 2,
        Slice => 4,
        _ => 0,
    };
    match operands {
        0 => Vec::new(),
        1 => vec![one()],
        _ => vec![filter(WEIGH_SEVERAL, operands), UnpackList(operands)],
    }
}
