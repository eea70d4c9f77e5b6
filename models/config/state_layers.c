/* Layers that keep a fixed state: Mamba 2, gated linear attention and Kimi's delta attention. The
 * state is a matrix for each head, and the last inputs of a convolution. */
#include "models/config/reader.h"

enum {
    DEFAULT_MAMBA_CHUNK_TOKENS = 256
};

static ModuleBuilder state_module(LlmLayer *layer)
{
    return (ModuleBuilder){layer, MODULE_MIXER, "linear_attn mixer mamba", 1};
}

static void read_mamba_2(ConfigReader *reader, LlmLayer *layer)
{
    Fields *fields = &reader->fields;
    const int64_t hidden = reader->llm->hidden_size;
    layer->heads = field_count(fields, "mamba_num_heads mamba_n_heads", MAX_HEADS);
    const int64_t width =
        layer->heads * field_count(fields, "mamba_head_dim mamba_d_head", MAX_HEADS);
    const int64_t state = field_count(fields, "ssm_state_size mamba_d_state", MAX_HEADS);
    const int64_t groups = field_count(fields, "n_groups mamba_n_groups", MAX_HEADS);
    layer->state_elements = width * state;
    layer->conv_channels = width + 2 * groups * state;
    layer->conv_kernel = field_count(fields, "conv_kernel mamba_d_conv", MAX_HEADS);
    reader->llm->state_chunk_tokens = field_count_or(fields, "mamba_chunk_size chunk_size",
                                                     MAX_HEADS, DEFAULT_MAMBA_CHUNK_TOKENS);
    const ModuleBuilder module = state_module(layer);
    add_matrix(&module, "in_proj", hidden, layer->conv_channels + width + layer->heads,
               SPLIT_EVENLY);
    add_matrix(&module, "out_proj", width, hidden, SPLIT_EVENLY);
}

static void read_delta_net(ConfigReader *reader, LlmLayer *layer)
{
    Fields *fields = &reader->fields;
    const int64_t hidden = reader->llm->hidden_size;
    const int64_t key_dim = field_count(fields, "linear_key_head_dim", MAX_HEADS);
    const int64_t key_heads = field_count(fields, "linear_num_key_heads", MAX_HEADS);
    layer->heads = field_count(fields, "linear_num_value_heads", MAX_HEADS);
    const int64_t width = layer->heads * field_count(fields, "linear_value_head_dim", MAX_HEADS);
    layer->state_elements = width * key_dim;
    layer->conv_channels = width + 2 * key_heads * key_dim;
    layer->conv_kernel = field_count(fields, "linear_conv_kernel_dim", MAX_HEADS);
    const ModuleBuilder module = state_module(layer);
    add_matrix(&module, "in_proj_qkv in_proj_qkvz", hidden, layer->conv_channels, SPLIT_EVENLY);
    add_matrix(&module, "in_proj_z in_proj_qkvz", hidden, width, SPLIT_EVENLY);
    add_matrix(&module, "in_proj_b in_proj_ba", hidden, 2 * layer->heads, SPLIT_EVENLY);
    add_matrix(&module, "out_proj", width, hidden, SPLIT_EVENLY);
}

/* Its decay goes through a matrix of low rank, and so may its output gate. */
static void read_kimi_delta(ConfigReader *reader, LlmLayer *layer)
{
    const int64_t hidden = reader->llm->hidden_size;
    Fields linear = open_section(reader, "linear_attn_config");
    layer->heads = field_count(&linear, "num_heads", MAX_HEADS);
    const int64_t dim = field_count(&linear, "head_dim", MAX_HEADS);
    const int64_t width = layer->heads * dim;
    layer->state_elements = width * dim;
    layer->conv_channels = 3 * width;
    layer->conv_kernel = field_count(&linear, "short_conv_kernel_size", MAX_HEADS);
    const ModuleBuilder module = {layer, MODULE_MIXER, "self_attn", 1};
    add_matrix(&module, "q_proj", hidden, 3 * width, SPLIT_EVENLY);
    add_matrix(&module, "b_proj", hidden, layer->heads, SPLIT_EVENLY);
    add_matrix(&module, "f_a_proj", hidden, dim, SPLIT_NEVER);
    add_matrix(&module, "f_b_proj", dim, width, SPLIT_EVENLY);
    if (field_flag(&linear, "use_full_rank_gate", false)) {
        add_matrix(&module, "g_proj", hidden, width, SPLIT_EVENLY);
    } else {
        add_matrix(&module, "g_a_proj", hidden, dim, SPLIT_NEVER);
        add_matrix(&module, "g_b_proj", dim, width, SPLIT_EVENLY);
    }
    add_matrix(&module, "o_proj", width, hidden, SPLIT_EVENLY);
    close_section(reader, &linear);
}

void state_layer_read(ConfigReader *reader, LlmLayer *layer)
{
    if (has_trait(reader, MAMBA_2)) {
        read_mamba_2(reader, layer);
    } else if (has_trait(reader, KIMI_DELTA)) {
        read_kimi_delta(reader, layer);
    } else {
        read_delta_net(reader, layer);
    }
    layer->unscaled_parameters += layer->conv_channels * layer->conv_kernel;
}
