//! The crate wgpu behind the C interface of `weft_wgpu.h`, which documents each function. It decides nothing.
//!
//! Callers pass objects that this library made and has not freed, with no other thread in the same device, and arrays
//! of the stated lengths. Handles need not be valid: a bad one is a panic, which the listener hears.
#![expect(clippy::missing_safety_doc, reason = "the contract above holds for every function")]

mod adapters;
mod faults;
mod gpu;
mod memory_model;
mod types;

use std::ffi::c_void;

use faults::Listener;
use gpu::Gpu;
use types::{Access, AdapterInfo, BufferRange, BufferUsage, Capabilities, Copy, Dispatch, Text, slice};

/// Gives the default if the action panics.
fn on<T: Default>(gpu: &mut Gpu, action: impl FnOnce(&mut Gpu) -> T) -> T {
    gpu.listener.guard(|| action(gpu))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn weft_wgpu_find_adapters(
    extra_driver: *mut c_void,
    context: *mut c_void,
    found: extern "C" fn(*mut c_void, Box<wgpu::Adapter>, &AdapterInfo),
) {
    // SAFETY: The caller vouches for the driver.
    for adapter in faults::catch(|| unsafe { adapters::find(extra_driver) }).unwrap_or_default() {
        let info = adapter.get_info();
        found(context, Box::new(adapter), &adapters::describe(&info));
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn weft_wgpu_free_adapter(adapter: Box<wgpu::Adapter>) {
    faults::catch(|| drop(adapter)).ok();
}

#[unsafe(no_mangle)]
pub extern "C" fn weft_wgpu_open(
    adapter: &wgpu::Adapter,
    default_limits: bool,
    listener: Listener,
    capabilities: &mut Capabilities,
) -> Option<Box<Gpu>> {
    listener.guard(|| {
        let (device, queue) = listener.check(adapters::open(adapter, default_limits))?;
        *capabilities = adapters::capabilities(adapter, &device);
        Some(Box::new(Gpu::new(device, queue, listener)))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn weft_wgpu_close(gpu: Box<Gpu>) {
    gpu.listener.guard(|| gpu.close());
}

#[unsafe(no_mangle)]
pub extern "C" fn weft_wgpu_create_buffer(gpu: &mut Gpu, size: u64, usage: BufferUsage) -> u32 {
    on(gpu, |gpu| gpu.create_buffer(size, usage))
}

#[unsafe(no_mangle)]
pub extern "C" fn weft_wgpu_destroy_buffer(gpu: &mut Gpu, buffer: u32) {
    on(gpu, |gpu| gpu.destroy_buffer(buffer));
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn weft_wgpu_write(gpu: &mut Gpu, range: BufferRange, bytes: *const u8) {
    // SAFETY: There are as many bytes as the range takes.
    let bytes = unsafe { slice(bytes, range.size as usize) };
    on(gpu, |gpu| gpu.write(range, bytes));
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn weft_wgpu_compile(
    gpu: &mut Gpu,
    wgsl: Text,
    layout: *const Access,
    bindings: usize,
    zeroes_workgroup_memory: bool,
) -> u32 {
    // SAFETY: Both have the stated lengths.
    let (wgsl, layout) = unsafe { (wgsl.to_owned(), slice(layout, bindings)) };
    on(gpu, |gpu| gpu.compile(wgsl, layout, zeroes_workgroup_memory))
}

#[unsafe(no_mangle)]
pub extern "C" fn weft_wgpu_is_compiling(gpu: &mut Gpu, pipeline: u32) -> bool {
    on(gpu, |gpu| gpu.pipelines.get(pipeline).is_compiling())
}

#[unsafe(no_mangle)]
pub extern "C" fn weft_wgpu_await_pipeline(gpu: &mut Gpu, pipeline: u32) {
    on(gpu, |gpu| _ = gpu.pipelines.get(pipeline).compiled());
}

#[unsafe(no_mangle)]
pub extern "C" fn weft_wgpu_release_pipeline(gpu: &mut Gpu, pipeline: u32) {
    on(gpu, |gpu| _ = gpu.pipelines.remove(pipeline).compiled());
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn weft_wgpu_bind(gpu: &mut Gpu, pipeline: u32, ranges: *const BufferRange, count: usize) -> u32 {
    // SAFETY: It has the stated length.
    let ranges = unsafe { slice(ranges, count) };
    on(gpu, |gpu| gpu.bind(pipeline, ranges))
}

#[unsafe(no_mangle)]
pub extern "C" fn weft_wgpu_release_bind_group(gpu: &mut Gpu, bind_group: u32) {
    on(gpu, |gpu| drop(gpu.bind_groups.remove(bind_group)));
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn weft_wgpu_submit(
    gpu: &mut Gpu,
    dispatches: *const Dispatch,
    dispatch_count: usize,
    copies: *const Copy,
    copy_count: usize,
) {
    // SAFETY: Both have the stated lengths.
    let (dispatches, copies) = unsafe { (slice(dispatches, dispatch_count), slice(copies, copy_count)) };
    on(gpu, |gpu| gpu.submit(dispatches, copies));
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn weft_wgpu_submit_timed(
    gpu: &mut Gpu,
    dispatches: *const Dispatch,
    count: usize,
    ticks: u32,
) -> f32 {
    // SAFETY: It has the stated length.
    let dispatches = unsafe { slice(dispatches, count) };
    on(gpu, |gpu| gpu.submit_timed(dispatches, ticks))
}

#[unsafe(no_mangle)]
pub extern "C" fn weft_wgpu_poll(gpu: &mut Gpu, blocks: bool) -> bool {
    !on(gpu, |gpu| gpu.is_busy(blocks))
}

#[unsafe(no_mangle)]
pub extern "C" fn weft_wgpu_map(gpu: &mut Gpu, range: BufferRange) {
    on(gpu, |gpu| gpu.map(range));
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn weft_wgpu_read(
    gpu: &mut Gpu,
    ranges: *const BufferRange,
    destinations: *const *mut u8,
    count: usize,
) {
    // SAFETY: Both have the stated length.
    let (ranges, destinations) = unsafe { (slice(ranges, count), slice(destinations, count)) };
    on(gpu, |gpu| {
        gpu.read(|mapped, start| {
            for (range, destination) in ranges.iter().zip(destinations).filter(|(range, _)| range.size > 0) {
                let part = &mapped[(range.offset - start) as usize..][..range.size as usize];
                // SAFETY: Each destination has room for its range.
                unsafe { destination.copy_from_nonoverlapping(part.as_ptr(), part.len()) };
            }
        });
    });
}
