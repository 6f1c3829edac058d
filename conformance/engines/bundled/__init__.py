"""The engines that come with the suite. Each module with an engine's name holds that engine; kernels/ has the source."""
