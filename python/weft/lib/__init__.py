"""The compiled parts: the extension module, the plugin, the programs and wgpu-native."""
