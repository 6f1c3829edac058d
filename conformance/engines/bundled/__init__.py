"""The engines that come with the suite, each in the module of its name. Their source is in kernels/."""
