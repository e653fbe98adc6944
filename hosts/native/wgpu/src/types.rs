//! The plain types of `weft_wgpu.h` and of the core's `device.h`.

/// C++ gives a null pointer for an empty array, which Rust's slices forbid.
pub unsafe fn slice<'a, T>(items: *const T, count: usize) -> &'a [T] {
    if count == 0 {
        return &[];
    }
    // SAFETY: The caller vouches for the length.
    unsafe { std::slice::from_raw_parts(items, count) }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Text {
    data: *const u8,
    size: usize,
}

impl Text {
    pub fn of(text: &str) -> Self {
        Self { data: text.as_ptr(), size: text.len() }
    }

    pub unsafe fn to_owned(self) -> String {
        // SAFETY: The caller vouches that the text is alive.
        String::from_utf8_lossy(unsafe { slice(self.data, self.size) }).into_owned()
    }
}

#[repr(u8)]
pub enum Backend {
    Vulkan,
    Metal,
    D3d12,
}

#[repr(u8)]
pub enum AdapterKind {
    Discrete,
    Integrated,
    Software,
}

#[repr(C)]
pub struct AdapterInfo {
    pub name: Text,
    pub driver: Text,
    pub vendor: u32,
    pub min_subgroup_size: u32,
    pub max_subgroup_size: u32,
    pub backend: Backend,
    pub kind: AdapterKind,
}

#[repr(C)]
pub struct Capabilities {
    pub max_buffer_size: u64,
    pub max_binding_size: u64,
    pub max_storage_buffers: u32,
    pub max_bindings: u32,
    pub max_workgroup_memory: u32,
    pub max_invocations: u32,
    pub max_workgroup_width: u32,
    pub max_workgroups_per_dimension: u32,
    pub shader_f16: bool,
    pub timestamps: bool,
    pub subgroups: bool,
    pub half_matrices_of_8: bool,
    pub half_matrices_of_16: bool,
}

#[repr(u8)]
#[derive(Clone, Copy)]
pub enum BufferUsage {
    Storage,
    Uniform,
    Readback,
}

#[repr(u8)]
#[derive(Clone, Copy)]
pub enum Access {
    Read,
    ReadWrite,
    Uniform,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct BufferRange {
    pub buffer: u32,
    pub offset: u64,
    pub size: u64,
}

#[repr(C)]
pub struct Dispatch {
    pub pipeline: u32,
    pub bind_group: u32,
    pub workgroups: [u32; 2],
}

#[repr(C)]
pub struct Copy {
    pub from: BufferRange,
    pub to: u32,
    pub to_offset: u64,
}
