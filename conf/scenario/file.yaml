_target_: ris_jax.scenarios.files.scenario.ChannelFile
name: file
