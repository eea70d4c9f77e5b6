/* The part of a layer that mixes tokens: attention of each kind, Mamba and linear attention. */
#include "models/layers.h"

static int64_t default_kv_heads(const ConfigReader *reader)
{
    return has_trait(reader, GEMMA_3_DEFAULTS) ? 4 : reader->llm->attention_heads;
}

static LlmLayer head_attention(ConfigReader *reader, MixerKind mixer)
{
    Fields *fields = &reader->fields;
    const Llm *llm = reader->llm;
    int64_t head_dim = llm->head_dim;
    int64_t kv_heads = field_value(fields, "num_key_value_heads") != NULL
                           ? field_count(fields, "num_key_value_heads", MAX_HEADS)
                           : default_kv_heads(reader);
    int64_t kv_matrices = 2;
    if (mixer == MIXER_FULL) {
        head_dim = field_count_or(fields, "global_head_dim", MAX_HEADS, head_dim);
        kv_heads = field_count_or(fields, "num_global_key_value_heads", MAX_HEADS, kv_heads);
        kv_matrices -= field_flag(fields, "attention_k_eq_v", false);
    }
    if (llm->attention_heads % kv_heads != 0) {
        fields_fail(fields,
                    "\"num_key_value_heads\" (%lld) must divide \"num_attention_heads\" (%lld)",
                    (long long)kv_heads, (long long)llm->attention_heads);
    }
    const int64_t query_width = llm->attention_heads * head_dim;
    const int64_t kv_width = kv_matrices * kv_heads * head_dim;
    const bool biased = field_flag(fields, "attention_bias", false);
    return (LlmLayer){
        .mixer = mixer,
        .kv_heads = kv_heads,
        .kv_head_elements = 2 * head_dim,
        .prefill_pair_flops = 4 * query_width,
        .decode_pair_flops = 4 * query_width,
        .mixer_parameters = (2 + has_trait(reader, GATED_QUERY)) * llm->hidden_size * query_width,
        .kv_parameters = llm->hidden_size * kv_width,
        .unscaled_parameters =
            (biased || has_trait(reader, QKV_BIAS) ? query_width + kv_width : 0) +
            (biased ? llm->hidden_size : 0) + (has_trait(reader, QK_NORM) ? 2 * head_dim : 0)};
}

/* Prefill expands the latent into heads; decode works on the latent itself. */
static LlmLayer latent_attention(ConfigReader *reader)
{
    Fields *fields = &reader->fields;
    const int64_t hidden = reader->llm->hidden_size;
    const int64_t heads = reader->llm->attention_heads;
    const int64_t rank = field_count(fields, "kv_lora_rank", MAX_WIDTH);
    const int64_t query_rank = field_count_or(fields, "q_lora_rank", MAX_WIDTH, 0);
    const int64_t rope = field_count(fields, "qk_rope_head_dim", MAX_HEADS);
    const int64_t nope = field_count(fields, "qk_nope_head_dim", MAX_HEADS);
    const int64_t value = field_count(fields, "v_head_dim", MAX_HEADS);
    const int64_t query_input = query_rank > 0 ? query_rank : hidden;
    return (LlmLayer){.mixer = MIXER_FULL,
                      .kv_heads = 1,
                      .kv_head_elements = rank + rope,
                      .prefill_pair_flops = 2 * heads * (nope + rope + value),
                      .decode_pair_flops = 2 * heads * (2 * rank + rope),
                      .mixer_parameters = heads * (query_input * (nope + rope) +
                                                   rank * (nope + value) + value * hidden),
                      .kv_parameters = hidden * (query_rank + rank + rope),
                      .unscaled_parameters = query_rank + rank};
}

/* The state is a matrix for each head, and the convolution's last inputs. */
static LlmLayer state_layer(int64_t hidden, int64_t value_width, int64_t key_width, int64_t gates,
                            int64_t state_per_value, int64_t kernel)
{
    const int64_t convolved = value_width + 2 * key_width;
    return (LlmLayer){.mixer = MIXER_STATE,
                      .state_elements = value_width * state_per_value + convolved * (kernel - 1),
                      .mixer_parameters = hidden * (convolved + gates + 2 * value_width),
                      .unscaled_parameters = convolved * kernel};
}

static LlmLayer mamba_2(ConfigReader *reader)
{
    Fields *fields = &reader->fields;
    const int64_t heads = field_count(fields, "mamba_num_heads mamba_n_heads", MAX_HEADS);
    const int64_t head_dim = field_count(fields, "mamba_head_dim mamba_d_head", MAX_HEADS);
    const int64_t state = field_count(fields, "ssm_state_size mamba_d_state", MAX_HEADS);
    const int64_t groups = field_count(fields, "n_groups mamba_n_groups", MAX_HEADS);
    return state_layer(reader->llm->hidden_size, heads * head_dim, groups * state, heads, state,
                       field_count(fields, "conv_kernel mamba_d_conv", MAX_HEADS));
}

static LlmLayer delta_net(ConfigReader *reader)
{
    Fields *fields = &reader->fields;
    const int64_t key_dim = field_count(fields, "linear_key_head_dim", MAX_HEADS);
    const int64_t key_heads = field_count(fields, "linear_num_key_heads", MAX_HEADS);
    const int64_t value_dim = field_count(fields, "linear_value_head_dim", MAX_HEADS);
    const int64_t value_heads = field_count(fields, "linear_num_value_heads", MAX_HEADS);
    return state_layer(reader->llm->hidden_size, value_heads * value_dim, key_heads * key_dim,
                       2 * value_heads, key_dim,
                       field_count(fields, "linear_conv_kernel_dim", MAX_HEADS));
}

LlmLayer mixer_read(ConfigReader *reader, MixerKind mixer)
{
    if (mixer == MIXER_NONE) {
        return (LlmLayer){.mixer = MIXER_NONE};
    }
    if (mixer == MIXER_STATE) {
        return has_trait(reader, MAMBA_2) ? mamba_2(reader) : delta_net(reader);
    }
    return has_trait(reader, LATENT_ATTENTION) ? latent_attention(reader)
                                               : head_attention(reader, mixer);
}
