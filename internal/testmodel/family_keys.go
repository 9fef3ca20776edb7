package testmodel

// familyKeys are what each family's config needs beyond a Llama's, with the options that exercise its traps.
var familyKeys = map[string]string{
	"mistral":   `"sliding_window": null`,
	"mixtral":   localExperts,
	"qwen3_moe": experts,
	"gemma":     gemma,
	"gemma2":    gemma,

	"bert":        `"hidden_act": "gelu"`,
	"xlm-roberta": `"hidden_act": "gelu"`,
	// Six layers reach the first one without a window.
	"gemma3_text": gemma + `, "num_hidden_layers": 6, "intermediate_size": 256, "sliding_window": 8`,
	"gpt2":        `"n_layer": 2, "n_embd": 256, "n_head": 4, "n_positions": 128, "n_ctx": 128, "layer_norm_epsilon": 1e-5, "tie_word_embeddings": true`,

	"qwen3_5_text":     delta + `, "mtp_num_hidden_layers": 1`,
	"qwen3_5_moe_text": delta + ", " + sharedExpert,
	"qwen3_next":       delta + ", " + sharedExpert,
	// Go would write a whole softcap as an integer, which transformers refuses.
	"gemma4_text": `"hidden_act": "gelu_pytorch_tanh", "tie_word_embeddings": true, "num_hidden_layers": 4, "intermediate_size": 256,
		"layer_types": ["sliding_attention", "full_attention", "sliding_attention", "full_attention"], "sliding_window": 8, "global_head_dim": 128,
		"hidden_size_per_layer_input": 128, "vocab_size_per_layer_input": 320, "num_kv_shared_layers": 2, "final_logit_softcapping": 29.5`,
	"qwen2_5_vl_text":   sections,
	"qwen3_vl_text":     sections,
	"qwen3_vl_moe_text": sections + ", " + experts,
	"lfm2":              convolution + `, "block_auto_adjust_ff_dim": false`,
	"lfm2_moe":          convolution + ", " + experts + `, "num_dense_layers": 1`,
	"granite":           granite,
	"granitemoe":        granite + ", " + localExperts,
	"granitemoehybrid": granite + ", " + localExperts + `, "layer_types": ["mamba", "attention"], "mamba_n_heads": 8, "mamba_d_head": 64,
		"mamba_d_state": 32, "shared_intermediate_size": 256, "position_embedding_type": "nope"`,
	"smollm3": `"num_hidden_layers": 4, "intermediate_size": 256`,
	"gpt_oss": localExperts + `, "sliding_window": 8, "intermediate_size": 256, "max_position_embeddings": 131072`,
	"nemotron_h": routed + `, "num_hidden_layers": 4, "hybrid_override_pattern": "ME*E", "mamba_num_heads": 8, "mamba_head_dim": 64,
		"n_groups": 2, "ssm_state_size": 32, "moe_shared_expert_intermediate_size": 256`,
	"deepseek_v3":   latent + `, "first_k_dense_replace": 1`,
	"glm4_moe":      routed + `, "first_k_dense_replace": 1, "use_qk_norm": true, "num_nextn_predict_layers": 1`,
	"glm4_moe_lite": latent,
}

const (
	gemma        = `"hidden_act": "gelu_pytorch_tanh", "tie_word_embeddings": true, "query_pre_attn_scalar": 64`
	localExperts = `"num_local_experts": 4, "num_experts_per_tok": 2`
	experts      = `"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 256, "norm_topk_prob": true`
	sharedExpert = experts + `, "shared_expert_intermediate_size": 256`
	delta        = `"full_attention_interval": 2, "linear_num_key_heads": 2, "linear_num_value_heads": 4, "linear_key_head_dim": 64, "linear_value_head_dim": 64`
	sections     = `"rope_scaling": {"rope_type": "default", "mrope_section": [12, 10, 10]}`
	convolution  = `"layer_types": ["conv", "full_attention"], "tie_word_embeddings": true`
	granite      = `"embedding_multiplier": 12.0, "attention_multiplier": 0.05, "residual_multiplier": 0.4, "logits_scaling": 2.0`
	routed       = `"n_routed_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 256, "n_shared_experts": 1, "routed_scaling_factor": 2.5,
		"norm_topk_prob": true, "n_group": 2, "topk_group": 1`
	// transformers takes head_dim for the width that is turned.
	latent = routed + `, "head_dim": 32, "num_key_value_heads": 4, "q_lora_rank": 256, "kv_lora_rank": 256, "qk_nope_head_dim": 64, "qk_rope_head_dim": 32, "v_head_dim": 64`
)
