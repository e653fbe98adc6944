//! Finds, describes and opens adapters.

use std::ffi::c_void;

use pollster::block_on;
use wgpu::{CooperativeScalarType, Features};

use crate::faults;
use crate::types::{AdapterInfo, AdapterKind, Backend, Capabilities, Text};

const FLAGS: wgpu::InstanceFlags = wgpu::InstanceFlags::DISCARD_HAL_LABELS;

/// `extra_driver` is null, or a Vulkan driver's `vk_icdGetInstanceProcAddr`.
pub unsafe fn find(extra_driver: *mut c_void) -> Vec<wgpu::Adapter> {
    let instance = if extra_driver.is_null() {
        let defaults = wgpu::InstanceDescriptor::new_without_display_handle();
        Some(wgpu::Instance::new(wgpu::InstanceDescriptor { flags: FLAGS, ..defaults }))
    } else {
        // SAFETY: The caller vouches for the driver.
        unsafe { instance_with(extra_driver) }
    };
    instance.map(|instance| block_on(instance.enumerate_adapters(wgpu::Backends::all()))).unwrap_or_default()
}

/// Hands the driver to the Vulkan loader, which otherwise learns of drivers only from the environment.
#[cfg(target_os = "linux")]
unsafe fn instance_with(driver: *mut c_void) -> Option<wgpu::Instance> {
    use ash::vk;

    // SAFETY: The caller vouches that this is such a function.
    let entry = unsafe { std::mem::transmute::<*mut c_void, vk::PFN_vkGetInstanceProcAddrLUNARG>(driver) };
    let drivers = [vk::DirectDriverLoadingInfoLUNARG::default().pfn_get_instance_proc_addr(entry)];
    let mut list = vk::DirectDriverLoadingListLUNARG::default()
        .mode(vk::DirectDriverLoadingModeLUNARG::INCLUSIVE)
        .drivers(&drivers);
    let add = Box::new(|arguments: wgpu::hal::vulkan::CreateInstanceCallbackArgs| {
        arguments.extensions.push(ash::lunarg::direct_driver_loading::NAME);
        list.p_next = arguments.create_info.p_next;
        arguments.create_info.p_next = (&raw const list).cast();
    });
    let descriptor = wgpu::hal::InstanceDescriptor {
        name: "weft",
        flags: FLAGS,
        memory_budget_thresholds: Default::default(),
        backend_options: Default::default(),
        telemetry: None,
        display: None,
    };
    // SAFETY: The callback only adds an extension and its structure, which outlives the call.
    unsafe {
        let instance = wgpu::hal::vulkan::Instance::init_with_callback(&descriptor, Some(add)).ok()?;
        Some(wgpu::Instance::from_hal::<wgpu::hal::api::Vulkan>(instance))
    }
}

#[cfg(not(target_os = "linux"))]
unsafe fn instance_with(_driver: *mut c_void) -> Option<wgpu::Instance> {
    None
}

pub fn describe(info: &wgpu::AdapterInfo) -> AdapterInfo {
    AdapterInfo {
        name: Text::of(&info.name),
        driver: Text::of(&info.driver_info),
        vendor: info.vendor,
        min_subgroup_size: info.subgroup_min_size,
        max_subgroup_size: info.subgroup_max_size,
        backend: match info.backend {
            wgpu::Backend::Metal => Backend::Metal,
            wgpu::Backend::Dx12 => Backend::D3d12,
            _ => Backend::Vulkan,
        },
        kind: match info.device_type {
            wgpu::DeviceType::DiscreteGpu => AdapterKind::Discrete,
            wgpu::DeviceType::Cpu => AdapterKind::Software,
            _ => AdapterKind::Integrated,
        },
    }
}

pub fn open(
    adapter: &wgpu::Adapter,
    default_limits: bool,
) -> Result<(wgpu::Device, wgpu::Queue), wgpu::RequestDeviceError> {
    if default_limits {
        return block_on(adapter.request_device(&Default::default()));
    }
    let request = |wanted: Features| {
        block_on(adapter.request_device(&wgpu::DeviceDescriptor {
            required_features: adapter.features() & wanted,
            required_limits: adapter.limits(),
            // SAFETY: Only Weft's own shaders use them.
            experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
            ..Default::default()
        }))
    };
    let stable = Features::SHADER_F16 | Features::TIMESTAMP_QUERY | Features::SUBGROUP;
    let matrices = Features::EXPERIMENTAL_COOPERATIVE_MATRIX | Features::PASSTHROUGH_SHADERS;
    // wgpu offers matrices whenever a driver lists some, and panics if the driver then refuses them, as lavapipe can.
    faults::catch(|| request(stable | matrices)).unwrap_or_else(|_| request(stable))
}

pub fn capabilities(adapter: &wgpu::Adapter, device: &wgpu::Device) -> Capabilities {
    let (limits, features) = (device.limits(), device.features());
    let has_half_matrices = |side| {
        features.contains(Features::EXPERIMENTAL_COOPERATIVE_MATRIX)
            && adapter.cooperative_matrix_properties().iter().any(|matrix| {
                [matrix.m_size, matrix.n_size, matrix.k_size] == [side; 3]
                    && (matrix.ab_type, matrix.cr_type) == (CooperativeScalarType::F16, CooperativeScalarType::F32)
                    && !matrix.saturating_accumulation
            })
    };
    Capabilities {
        max_buffer_size: limits.max_buffer_size,
        max_binding_size: limits.max_storage_buffer_binding_size,
        max_storage_buffers: limits.max_storage_buffers_per_shader_stage,
        max_bindings: limits.max_bindings_per_bind_group,
        max_workgroup_memory: limits.max_compute_workgroup_storage_size,
        max_invocations: limits.max_compute_invocations_per_workgroup,
        max_workgroup_width: limits.max_compute_workgroup_size_x,
        max_workgroups_per_dimension: limits.max_compute_workgroups_per_dimension,
        shader_f16: features.contains(Features::SHADER_F16),
        timestamps: features.contains(Features::TIMESTAMP_QUERY),
        subgroups: features.contains(Features::SUBGROUP),
        half_matrices_of_8: has_half_matrices(8),
        half_matrices_of_16: has_half_matrices(16),
    }
}
