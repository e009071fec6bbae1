"""The optional models. Each is a torch module that `training.loop` fits."""
