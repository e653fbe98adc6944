//! Compiles shaders that use cooperative matrices to SPIR-V.
//!
//! Those require Vulkan's memory model, in which a barrier orders only the accesses that ask for it. naga declares
//! that model but marks no access (https://github.com/gfx-rs/wgpu/issues/8805), so this adds the marks.

use std::collections::HashSet;
use std::error::Error;

use spirv::{Capability, MemoryAccess, Op, StorageClass};
use wgpu::naga::back::spv;
use wgpu::naga::{front, proc, valid};

const HEADER_WORDS: usize = 5;

pub fn is_needed(wgsl: &str) -> bool {
    wgsl.lines().take_while(|line| line.starts_with("enable ")).any(|line| line.contains("wgpu_cooperative_matrix"))
}

/// Gives the code and the size of a workgroup.
pub fn compile(wgsl: &str) -> Result<(Vec<u32>, [u32; 3]), Box<dyn Error>> {
    let module = front::wgsl::parse_str(wgsl)?;
    let info = valid::Validator::new(valid::ValidationFlags::all(), valid::Capabilities::all()).validate(&module)?;
    let unchecked = proc::BoundsCheckPolicy::Unchecked;
    let options = spv::Options {
        lang_version: (1, 6), // From which subgroups are full, as matrices need them.
        flags: spv::WriterFlags::empty(),
        bounds_check_policies: proc::BoundsCheckPolicies { index: unchecked, buffer: unchecked, ..Default::default() },
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
        force_loop_bounding: false,
        emit_int_div_checks: false,
        use_storage_input_output_16: false,
        ..Default::default()
    };
    let size = module.entry_points.first().ok_or("the shader has no entry point")?.workgroup_size;
    Ok((make_coherent(&spv::write_vec(&module, &info, &options, None)?), size))
}

/// Each instruction's operation and operands.
fn instructions(code: &[u32]) -> impl Iterator<Item = (Op, &[u32])> {
    let mut rest = &code[HEADER_WORDS..];
    std::iter::from_fn(move || {
        let first = *rest.first()?;
        let instruction;
        (instruction, rest) = rest.split_at(first as usize >> 16);
        Some((Op::from_u32(first & 0xffff).expect("naga writes known operations"), &instruction[1..]))
    })
}

/// Makes every load from workgroup memory see, and every store show to, the whole workgroup.
fn make_coherent(code: &[u32]) -> Vec<u32> {
    // Every barrier's first operand is a constant that names the workgroup's scope.
    let scope = instructions(code).find(|(op, _)| *op == Op::ControlBarrier).map(|(_, operands)| operands[0]);
    let mut result = code[..HEADER_WORDS].to_vec();
    let mut push = |op: Op, operands: &[u32], more: &[u32]| {
        result.push(((1 + operands.len() + more.len()) as u32) << 16 | op as u32);
        result.extend(operands.iter().chain(more));
    };
    // For atomics on storage buffers.
    push(Op::Capability, &[Capability::VulkanMemoryModelDeviceScope as u32], &[]);

    let mut shared = HashSet::new(); // The types of pointers into workgroup memory, and such pointers.
    for (op, operands) in instructions(code) {
        let access = match (op, operands) {
            (Op::TypePointer, &[id, class, _]) if class == StorageClass::Workgroup as u32 => {
                shared.insert(id);
                None
            }
            (Op::Variable | Op::AccessChain | Op::FunctionParameter, &[ty, id, ..]) if shared.contains(&ty) => {
                shared.insert(id);
                None
            }
            (Op::Load, &[_, _, pointer]) | (Op::CooperativeMatrixLoadKHR, &[_, _, pointer, _, _]) => {
                shared.contains(&pointer).then_some(MemoryAccess::MAKE_POINTER_VISIBLE)
            }
            (Op::Store, &[pointer, _]) | (Op::CooperativeMatrixStoreKHR, &[pointer, _, _, _]) => {
                shared.contains(&pointer).then_some(MemoryAccess::MAKE_POINTER_AVAILABLE)
            }
            _ => None,
        };
        match access.zip(scope) {
            Some((access, scope)) => push(op, operands, &[(access | MemoryAccess::NON_PRIVATE_POINTER).bits(), scope]),
            None => push(op, operands, &[]),
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_accesses_to_workgroup_memory_are_marked() {
        let wgsl = "enable f16;
enable wgpu_cooperative_matrix;
@group(0) @binding(0) var<storage, read_write> data: array<vec4f>;
var<workgroup> tile: array<vec4f, 16>;
@compute @workgroup_size(16) fn main(@builtin(local_invocation_index) i: u32) {
  tile[i] = data[i];
  workgroupBarrier();
  coopStoreT(coopLoad<coop_mat8x8<f32, C>>(&tile[0], 2u), &tile[0], 2u);
  workgroupBarrier();
  data[i] = tile[i];
}";
        assert!(is_needed(wgsl));
        let (code, size) = compile(wgsl).unwrap();
        let marked: Vec<_> = instructions(&code)
            .filter_map(|(op, operands)| match (op, operands) {
                (Op::Load, [_, _, _, access, _])
                | (Op::Store, [_, _, access, _])
                | (Op::CooperativeMatrixLoadKHR | Op::CooperativeMatrixStoreKHR, [_, _, _, _, .., access, _]) => {
                    Some((op, *access))
                }
                _ => None,
            })
            .collect();
        let (sees, shows) = (0x30, 0x28);
        let matrices = [(Op::CooperativeMatrixLoadKHR, sees), (Op::CooperativeMatrixStoreKHR, shows)];
        assert_eq!(marked, [(Op::Store, shows), matrices[0], matrices[1], (Op::Load, sees)]);
        assert_eq!(size, [16, 1, 1]);
    }
}
