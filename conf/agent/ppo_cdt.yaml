_target_: ris_jax.agents.ppo_tree.TreePPO
name: ppo_cdt
