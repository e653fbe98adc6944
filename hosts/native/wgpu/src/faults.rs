//! Turns wgpu's errors, losses and panics into calls of the host's listener.

use std::any::Any;
use std::cell::Cell;
use std::ffi::c_void;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Once};

use crate::types::Text;

#[repr(u8)]
pub enum Fault {
    Error,
    OutOfMemory,
    Loss,
    Panic,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Listener {
    context: *mut c_void,
    hear: extern "C" fn(*mut c_void, Fault, Text),
}

// SAFETY: The header requires a listener that any thread may call.
unsafe impl Send for Listener {}
// SAFETY: As above.
unsafe impl Sync for Listener {}

impl Listener {
    fn tell(self, fault: Fault, message: impl Display) {
        (self.hear)(self.context, fault, Text::of(&message.to_string()));
    }

    pub fn check<T>(self, result: Result<T, impl Display>) -> Option<T> {
        result.map_err(|error| self.tell(Fault::Error, error)).ok()
    }

    /// Gives the default if the action panics.
    pub fn guard<T: Default>(self, action: impl FnOnce() -> T) -> T {
        catch(action).map_err(|panic| self.tell(Fault::Panic, message_of(&*panic))).unwrap_or_default()
    }

    pub fn listen_to(self, device: &wgpu::Device) {
        device.set_device_lost_callback(move |_, message| self.tell(Fault::Loss, message));
        device.on_uncaptured_error(Arc::new(move |error| match error {
            wgpu::Error::OutOfMemory { .. } => self.tell(Fault::OutOfMemory, error),
            _ => self.tell(Fault::Error, error),
        }));
    }
}

fn message_of(panic: &dyn Any) -> &str {
    panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic")
}

/// A panic that is caught here is not printed, since it becomes an ordinary error.
pub fn catch<T>(action: impl FnOnce() -> T) -> std::thread::Result<T> {
    thread_local!(static IS_CATCHING: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_CATCHING.get() {
                print(info);
            }
        }));
    });
    let was_catching = IS_CATCHING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(action));
    IS_CATCHING.set(was_catching);
    result
}
