//! An open device, and the objects that the core knows by number.

use std::cell::{Cell, OnceCell};
use std::collections::HashMap;
use std::error::Error;
use std::num::NonZeroU64;
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};

use wgpu::BufferUsages;

use crate::faults::Listener;
use crate::memory_model;
use crate::types::{Access, BufferRange, BufferUsage, Copy, Dispatch};

/// Numbers its objects from 1, since 0 is never a handle.
pub struct Table<T>(slab::Slab<T>);

impl<T> Table<T> {
    fn new() -> Self {
        Self(slab::Slab::new())
    }

    fn add(&mut self, object: T) -> u32 {
        self.0.insert(object) as u32 + 1
    }

    pub fn get(&self, handle: u32) -> &T {
        &self.0[handle.wrapping_sub(1) as usize]
    }

    pub fn remove(&mut self, handle: u32) -> T {
        self.0.remove(handle.wrapping_sub(1) as usize)
    }
}

pub struct Pipeline {
    layout: wgpu::BindGroupLayout,
    compiler: Cell<Option<JoinHandle<Option<wgpu::ComputePipeline>>>>,
    result: OnceCell<Option<wgpu::ComputePipeline>>,
}

impl Pipeline {
    pub fn is_compiling(&self) -> bool {
        let compiler = self.compiler.take();
        let is_compiling = compiler.as_ref().is_some_and(|thread| !thread.is_finished());
        self.compiler.set(compiler);
        is_compiling
    }

    /// Nothing after some of the failures that the listener hears of.
    pub fn compiled(&self) -> Option<&wgpu::ComputePipeline> {
        self.result.get_or_init(|| self.compiler.take()?.join().ok()?).as_ref()
    }
}

struct Mapping {
    range: BufferRange,
    filler: Option<wgpu::SubmissionIndex>,
    answer: Arc<OnceLock<Result<(), wgpu::BufferAsyncError>>>,
}

pub struct Gpu {
    pub listener: Listener,
    pub bind_groups: Table<wgpu::BindGroup>,
    pub pipelines: Table<Pipeline>,
    buffers: Table<wgpu::Buffer>,
    /// By readback buffer, the submission that filled it, until it is mapped.
    fillers: HashMap<u32, Option<wgpu::SubmissionIndex>>,
    mapping: Option<Mapping>,
    queue: wgpu::Queue,
    device: wgpu::Device,
}

impl Gpu {
    pub fn new(device: wgpu::Device, queue: wgpu::Queue, listener: Listener) -> Self {
        listener.listen_to(&device);
        let (bind_groups, pipelines, buffers) = (Table::new(), Table::new(), Table::new());
        Self { listener, bind_groups, pipelines, buffers, fillers: HashMap::new(), mapping: None, queue, device }
    }

    /// No compiler may outlast the listener.
    pub fn close(self) {
        for (_, pipeline) in &self.pipelines.0 {
            pipeline.compiled();
        }
    }

    fn new_buffer(&self, size: u64, usage: BufferUsages) -> wgpu::Buffer {
        self.device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
    }

    pub fn create_buffer(&mut self, size: u64, usage: BufferUsage) -> u32 {
        let usage = match usage {
            BufferUsage::Storage => BufferUsages::STORAGE | BufferUsages::COPY_SRC,
            BufferUsage::Uniform => BufferUsages::UNIFORM,
            BufferUsage::Readback => BufferUsages::MAP_READ,
        };
        self.buffers.add(self.new_buffer(size, usage | BufferUsages::COPY_DST))
    }

    pub fn destroy_buffer(&mut self, buffer: u32) {
        self.fillers.remove(&buffer);
        self.buffers.remove(buffer).destroy();
    }

    pub fn write(&self, range: BufferRange, bytes: &[u8]) {
        self.queue.write_buffer(self.buffers.get(range.buffer), range.offset, bytes);
    }

    pub fn compile(&mut self, wgsl: String, layout: &[Access], zeroes_workgroup_memory: bool) -> u32 {
        let entries: Vec<_> = (0..).zip(layout).map(|(binding, &access)| layout_entry(binding, access)).collect();
        let layout =
            self.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries });
        let (device, listener, group) = (self.device.clone(), self.listener, layout.clone());
        // Drivers' compilers recurse deeply, and Rust's threads have only 2 MiB by default.
        let compiler = thread::Builder::new().stack_size(16 << 20).spawn(move || {
            listener.guard(|| {
                let module = listener.check(build_module(&device, &wgsl))?;
                Some(build_pipeline(&device, &group, &module, zeroes_workgroup_memory))
            })
        });
        self.pipelines.add(Pipeline { layout, compiler: listener.check(compiler).into(), result: OnceCell::new() })
    }

    pub fn bind(&mut self, pipeline: u32, ranges: &[BufferRange]) -> u32 {
        let entry = |(binding, range): (u32, &BufferRange)| wgpu::BindGroupEntry {
            binding,
            resource: wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                buffer: self.buffers.get(range.buffer),
                offset: range.offset,
                // No size would mean the whole buffer. One byte is an error, as an empty binding should be.
                size: NonZeroU64::new(range.size.max(1)),
            }),
        };
        let entries: Vec<_> = (0..).zip(ranges).map(entry).collect();
        let layout = &self.pipelines.get(pipeline).layout;
        let descriptor = wgpu::BindGroupDescriptor { label: None, layout, entries: &entries };
        self.bind_groups.add(self.device.create_bind_group(&descriptor))
    }

    fn encode_pass(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        dispatches: &[Dispatch],
        timestamp_writes: Option<wgpu::ComputePassTimestampWrites>,
    ) {
        let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
        for &Dispatch { pipeline, bind_group, workgroups: [x, y] } in dispatches {
            let Some(pipeline) = self.pipelines.get(pipeline).compiled() else { continue };
            pass.set_pipeline(pipeline);
            pass.set_bind_group(0, self.bind_groups.get(bind_group), &[]);
            pass.dispatch_workgroups(x, y, 1);
        }
    }

    pub fn submit(&mut self, dispatches: &[Dispatch], copies: &[Copy]) {
        if dispatches.is_empty() && copies.is_empty() {
            self.queue.submit([]);
            return;
        }
        let mut encoder = self.device.create_command_encoder(&Default::default());
        if !dispatches.is_empty() {
            self.encode_pass(&mut encoder, dispatches, None);
        }
        for &Copy { from, to, to_offset } in copies {
            let (source, target) = (self.buffers.get(from.buffer), self.buffers.get(to));
            encoder.copy_buffer_to_buffer(source, from.offset, target, to_offset, from.size);
        }
        let submission = self.queue.submit([encoder.finish()]);
        for copy in copies.iter().filter(|copy| self.buffers.get(copy.to).usage().contains(BufferUsages::MAP_READ)) {
            self.fillers.insert(copy.to, submission.clone());
        }
    }

    pub fn submit_timed(&self, dispatches: &[Dispatch], ticks: u32) -> f32 {
        let count = 2 * dispatches.len() as u32;
        let size = u64::from(count * wgpu::QUERY_SIZE);
        let query_set = &self.device.create_query_set(&wgpu::QuerySetDescriptor {
            label: None,
            ty: wgpu::QueryType::Timestamp,
            count,
        });
        let resolved = self.new_buffer(size, BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC);
        let mut encoder = self.device.create_command_encoder(&Default::default());
        for (i, dispatch) in (0..).zip(dispatches.chunks(1)) {
            let timestamps = wgpu::ComputePassTimestampWrites {
                query_set,
                beginning_of_pass_write_index: Some(2 * i),
                end_of_pass_write_index: Some(2 * i + 1),
            };
            self.encode_pass(&mut encoder, dispatch, Some(timestamps));
        }
        encoder.resolve_query_set(query_set, 0..count, &resolved, 0);
        encoder.copy_buffer_to_buffer(&resolved, 0, self.buffers.get(ticks), 0, size);
        self.queue.submit([encoder.finish()]);
        self.queue.get_timestamp_period()
    }

    /// A mapping does not wait for later submissions, which keep the GPU busy meanwhile.
    pub fn is_busy(&self, blocks: bool) -> bool {
        let submission_index = self.mapping.as_ref().and_then(|mapping| mapping.filler.clone());
        let how = if blocks { wgpu::PollType::Wait { submission_index, timeout: None } } else { wgpu::PollType::Poll };
        let Some(status) = self.listener.check(self.device.poll(how)) else { return false };
        self.mapping.as_ref().map_or(status == wgpu::PollStatus::Poll, |mapping| mapping.answer.get().is_none())
    }

    pub fn map(&mut self, range: BufferRange) {
        let filler = self.fillers.remove(&range.buffer).flatten();
        let answer = self.mapping.insert(Mapping { range, filler, answer: Arc::default() }).answer.clone();
        let bounds = range.offset..range.offset + range.size;
        self.buffers.get(range.buffer).map_async(wgpu::MapMode::Read, bounds, move |result| _ = answer.set(result));
    }

    /// Gives the reader the mapped bytes and their offset.
    pub fn read(&mut self, reader: impl FnOnce(&[u8], u64)) {
        let Some(Mapping { range, answer, .. }) = self.mapping.take() else { return };
        if self.listener.check(answer.get().cloned().unwrap_or(Err(wgpu::BufferAsyncError))).is_none() {
            return;
        }
        let buffer = self.buffers.get(range.buffer);
        if let Some(view) = self.listener.check(buffer.get_mapped_range(range.offset..range.offset + range.size)) {
            reader(&view, range.offset);
        }
        buffer.unmap();
    }
}

fn layout_entry(binding: u32, access: Access) -> wgpu::BindGroupLayoutEntry {
    let ty = match access {
        Access::Read => wgpu::BufferBindingType::Storage { read_only: true },
        Access::ReadWrite => wgpu::BufferBindingType::Storage { read_only: false },
        Access::Uniform => wgpu::BufferBindingType::Uniform,
    };
    wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None },
        count: None,
    }
}

fn build_module(device: &wgpu::Device, wgsl: &str) -> Result<wgpu::ShaderModule, Box<dyn Error>> {
    if !memory_model::is_needed(wgsl) {
        let source = wgpu::ShaderModuleDescriptor { label: None, source: wgpu::ShaderSource::Wgsl(wgsl.into()) };
        // SAFETY: Weft's kernels keep their indices in range and their loops finite themselves, as they do under Dawn.
        return Ok(unsafe { device.create_shader_module_trusted(source, wgpu::ShaderRuntimeChecks::unchecked()) });
    }
    let (code, size) = memory_model::compile(wgsl)?;
    let source = wgpu::ShaderModuleDescriptorPassthrough {
        entry_points: vec![wgpu::PassthroughShaderEntryPoint { name: "main".into(), workgroup_size: size.into() }]
            .into(),
        spirv: Some(code.into()),
        ..Default::default()
    };
    // SAFETY: As above, and naga has validated it.
    Ok(unsafe { device.create_shader_module_passthrough(source) })
}

fn build_pipeline(
    device: &wgpu::Device,
    group: &wgpu::BindGroupLayout,
    module: &wgpu::ShaderModule,
    zero_initialize_workgroup_memory: bool,
) -> wgpu::ComputePipeline {
    let layout = wgpu::PipelineLayoutDescriptor { bind_group_layouts: &[Some(group)], ..Default::default() };
    device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: Some(&device.create_pipeline_layout(&layout)),
        module,
        entry_point: Some("main"),
        compilation_options: wgpu::PipelineCompilationOptions {
            zero_initialize_workgroup_memory,
            ..Default::default()
        },
        cache: None,
    })
}
