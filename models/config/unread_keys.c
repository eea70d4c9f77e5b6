/* Configs gain keys faster than kvsim learns them. A key that is set, that nothing looked up, and
 * whose name speaks of a size is never passed over in silence. */
#include <fnmatch.h>

#include "models/config/reader.h"
#include "sim/base/numbers.h"
#include "sim/base/text.h"

/* Keys that repeat what others say, or that matter only to training or to routing. */
static const char *const HARMLESS[] = {"num_key_value_heads",
                                       "intermediate_size",
                                       "qk_head_dim",
                                       "rotary_dim",
                                       "max_window_layers",
                                       "*window_pattern",
                                       "mtp_*",
                                       "*_mtp_*",
                                       "ep_size",
                                       "num_hash_layers",
                                       "attn_res_block_size",
                                       "indexer_rope_interleave",
                                       "latent_moe_use_norm",
                                       "compress_rope_theta",
                                       "compression_config",
                                       "vocab_size_per_layer_input",
                                       "*_token_*",
                                       "image_*",
                                       "video_*",
                                       "vision_*",
                                       "mm_*",
                                       "*_sink_bias",
                                       "*_loss*",
                                       "*_dropout",
                                       "*initializer*",
                                       "*_eps",
                                       "no_rope_layers",
                                       "moe_layers",
                                       "num_experts_per_tok",
                                       "use_*_kernels",
                                       "*original_*",
                                       "time_step_*",
                                       "moe_shared_expert_overlap",
                                       "for_llm_compressor",
                                       "mlp_intermediate_size",
                                       "use_cache",
                                       "cache_implementation",
                                       "use_rope_layers"};

/* Keys that change the KV cache or the layers wherever they are known. */
static const char *const SHAPING[] = {"kv_*",
                                      "*_kv_*",
                                      "*key_value*",
                                      "*latent*",
                                      "*compress*",

                                      "*window*",

                                      "*_heads",
                                      "*_per_layer*",
                                      "index_*",
                                      "indexer_*",
                                      "*ssm_*",
                                      "*state_size",
                                      "*sparse_attention*",
                                      "cla_*",
                                      "use_cla",
                                      "use_mla",
                                      "block_configs",

                                      "is_encoder_decoder",
                                      "hybrid_*",
                                      "*_experts",
                                      "*intermediate_size",
                                      "attn_type_list",
                                      "*cache*",
                                      "*state_dtype",
                                      "multi_query*",
                                      "*_dim",
                                      "*_rank",
                                      "*_layers",
                                      "*_width"};

/* Names that many harmless keys have too. */
static const char *const DOUBTFUL[] = {"*_size", "*_mult"};

static bool matches_any(const char *key, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (fnmatch(patterns[i], key, 0) == 0) {
            return true;
        }
    }
    return false;
}

void unread_keys_check(ConfigReader *reader)
{
    Llm *llm = reader->llm;
    /* These are looked up only for the kinds of layer that a model turns out to have. */
    (void)field_any(&reader->fields, "global_head_dim num_global_key_value_heads swa_head_dim "
                                     "swa_v_head_dim swa_num_attention_heads "
                                     "swa_num_key_value_heads dense_intermediate_size "
                                     "intermediate_size_mlp moe_intermediate_size "
                                     "expert_intermediate_size top_k_experts n_shared_experts "
                                     "shared_expert_intermediate_size hybrid_override_pattern "
                                     "moe_shared_expert_intermediate_size");
    const Fields unmarked = fields_of(reader->fields.object, NULL);
    const cJSON *item = NULL;
    size_t position = 0;
    cJSON_ArrayForEach (item, reader->fields.object) {
        const char *key = item->string;
        if (reader->fields.was_read[position++] || key == NULL || !field_is_set(item) ||
            field_value(&unmarked, key) != item || matches_any(key, HARMLESS, COUNT_OF(HARMLESS))) {
            continue;
        }
        if (matches_any(key, SHAPING, COUNT_OF(SHAPING))) {
            note_unread_shape(reader, text_format(reader->arena, "a %s model that sets \"%.60s\"",
                                                  reader->family->model_type, key));
        } else if (matches_any(key, DOUBTFUL, COUNT_OF(DOUBTFUL))) {
            llm->doubtful_key = key;
        }
    }
}
