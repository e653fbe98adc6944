"""The compiled parts: the extension module, the plugin and the programs."""
