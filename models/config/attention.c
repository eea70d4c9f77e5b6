/* Attention of each kind: by heads, latent, and compressed; and the indexers that make it sparse.
 */
#include <string.h>

#include "models/config/reader.h"
#include "sim/base/numbers.h"

enum {
    INDEX_SCALE_BYTES = 4, /* beside each FP8 key of DeepSeek's indexer */
    INDEXER_BLOCK_SIZE = 64,
    COMPRESSED_BLOCK_SIZE = 256,
    INDEXED_COMPRESS_RATIO = 4 /* layers that compress more than this read all their entries */
};

static ModuleBuilder attention_module(LlmLayer *layer)
{
    return (ModuleBuilder){layer, MODULE_MIXER, "self_attn attn mixer attention", 1};
}

/* ---- Attention by heads ---- */

typedef struct {
    int64_t heads, kv_heads, key_dim, value_dim;
    bool keys_are_values;
} HeadShape;

static void add_heads(ConfigReader *reader, LlmLayer *layer, HeadShape shape)
{
    Fields *fields = &reader->fields;
    const int64_t hidden = reader->llm->hidden_size;
    if (shape.heads % shape.kv_heads != 0) {
        fields_fail(fields,
                    "\"num_key_value_heads\" (%lld) must divide \"num_attention_heads\" (%lld)",
                    (long long)shape.kv_heads, (long long)shape.heads);
    }
    const int64_t query_width = shape.heads * shape.key_dim;
    const int64_t key_width = shape.kv_heads * shape.key_dim;
    const int64_t value_width = shape.keys_are_values ? 0 : shape.kv_heads * shape.value_dim;
    const bool gated = field_flag(fields, "attn_output_gate", has_trait(reader, GATED_QUERY)) ||
                       field_flag(fields, "attention_output_gate", false);
    const bool biased = field_flag(fields, "attention_bias", false);
    const ModuleBuilder module = attention_module(layer);
    add_matrix(&module, "q_proj qkv_proj", hidden, (gated ? 2 : 1) * query_width, SPLIT_EVENLY);
    add_matrix(&module, "k_proj qkv_proj", hidden, key_width, SPLIT_BY_KV_HEAD);
    add_matrix(&module, "v_proj qkv_proj", hidden, value_width, SPLIT_BY_KV_HEAD);
    add_matrix(&module, "o_proj", shape.heads * shape.value_dim, hidden, SPLIT_EVENLY);
    if (field_flag(fields, "use_head_wise_attn_gate", false)) {
        add_matrix(&module, "g_proj", hidden, shape.heads, SPLIT_EVENLY);
    }
    layer->heads = shape.heads;
    layer->kv_heads = shape.kv_heads;
    layer->norms_across_heads = has_trait(reader, WHOLE_QK_NORM);
    layer->norms_queries = layer->norms_across_heads || has_trait(reader, QK_NORM);
    layer->kv_head_elements = shape.key_dim + shape.value_dim;
    layer->prefill_pair_flops = 2 * shape.heads * layer->kv_head_elements;
    layer->decode_pair_flops = layer->prefill_pair_flops;
    layer->unscaled_parameters +=
        (biased || has_trait(reader, QKV_BIAS) ? query_width + key_width + value_width : 0) +
        (biased ? hidden : 0) + (has_trait(reader, QK_NORM) ? 2 * shape.key_dim : 0);
}

void attention_add_heads(ConfigReader *reader, LlmLayer *layer, int64_t kv_heads)
{
    const Llm *llm = reader->llm;
    add_heads(reader, layer,
              (HeadShape){llm->attention_heads, kv_heads, llm->head_dim, llm->head_dim, false});
}

/* Gemma 4 gives its full layers a shape of their own, and MiMo and Step their sliding ones. */
static HeadShape read_head_shape(ConfigReader *reader, MixerKind mixer)
{
    static const char kv_keys[] = "num_key_value_heads num_attention_groups";
    Fields *fields = &reader->fields;
    const Llm *llm = reader->llm;
    HeadShape shape = {.heads = llm->attention_heads, .key_dim = llm->head_dim};
    shape.kv_heads = field_any(fields, kv_keys) != NULL    ? field_count(fields, kv_keys, MAX_HEADS)
                     : has_trait(reader, GEMMA_3_DEFAULTS) ? 4
                                                           : shape.heads;
    if (mixer == MIXER_FULL) {
        shape.key_dim = field_count_or(fields, "global_head_dim", MAX_HEADS, shape.key_dim);
        shape.kv_heads =
            field_count_or(fields, "num_global_key_value_heads", MAX_HEADS, shape.kv_heads);
        shape.keys_are_values = field_flag(fields, "attention_k_eq_v", false);
        shape.value_dim = field_count_or(fields, "v_head_dim", MAX_HEADS, shape.key_dim);
        return shape;
    }
    shape.heads = field_count_or(fields, "swa_num_attention_heads", MAX_HEADS, shape.heads);
    shape.kv_heads = field_count_or(fields, "swa_num_key_value_heads", MAX_HEADS, shape.kv_heads);
    shape.key_dim = field_count_or(fields, "swa_head_dim", MAX_HEADS, shape.key_dim);
    Fields other = open_section(reader, "attention_other_setting");
    shape.heads = field_count_or(&other, "num_attention_heads", MAX_HEADS, shape.heads);
    shape.kv_heads = field_count_or(&other, "num_attention_groups", MAX_HEADS, shape.kv_heads);
    shape.key_dim = field_count_or(&other, "head_dim", MAX_HEADS, shape.key_dim);
    close_section(reader, &other);
    shape.value_dim = field_count_or(fields, "swa_v_head_dim v_head_dim", MAX_HEADS, shape.key_dim);
    return shape;
}

/* MiniMax M3 keeps one 16-bit key a token, and attends to the blocks with the best scores. */
static void add_block_indexer(ConfigReader *reader, int64_t index, LlmLayer *layer)
{
    Fields sparse = open_section(reader, "sparse_attention_config");
    const cJSON *layers = read_layer_list(reader, &sparse, "sparse_attention_freq");
    if (field_flag(&sparse, "use_sparse_attention", sparse.object != NULL) &&
        cJSON_GetNumberValue(cJSON_GetArrayItem(layers, (int)index)) != 0) {
        const int64_t dim = field_count(&sparse, "sparse_index_dim", MAX_HEADS);
        const int64_t heads = field_count(&sparse, "sparse_num_index_heads", MAX_HEADS);
        const int64_t block = field_count(&sparse, "sparse_block_size", MAX_HEADS);
        const ModuleBuilder module = attention_module(layer);
        add_matrix(&module, "index_q_proj", reader->llm->hidden_size, heads * dim, SPLIT_EVENLY);
        add_matrix(&module, "index_k_proj", reader->llm->hidden_size, dim, SPLIT_NEVER);
        layer->topk_tokens = block * field_count(&sparse, "sparse_topk_blocks", MAX_HEADS);
        layer->index_entry_bytes = 2 * dim;
        layer->index_pair_flops = 2 * heads * dim;
        reader->llm->kernel_block_size = (int32_t)block;
    }
    close_section(reader, &sparse);
}

/* ---- Latent attention ---- */

/* Returns the width of the indexer's key. */
static int64_t add_indexer(ConfigReader *reader, LlmLayer *layer, int64_t query_inputs)
{
    const int64_t heads = field_count(&reader->fields, "index_n_heads", MAX_HEADS);
    const int64_t dim = field_count(&reader->fields, "index_head_dim", MAX_HEADS);
    const ModuleBuilder module = attention_module(layer);
    add_matrix(&module, "indexer.wq_b", query_inputs, heads * dim, SPLIT_NEVER);
    add_matrix(&module, NULL, reader->llm->hidden_size, heads, SPLIT_NEVER);
    layer->index_entry_bytes = dim + INDEX_SCALE_BYTES;
    layer->index_pair_flops = 2 * heads * dim;
    return dim;
}

/* A layer that shares the choice of the indexer before it has none of its own. */
static bool has_own_indexer(Fields *fields, int64_t index)
{
    static const char offset_key[] = "index_skip_topk_offset";
    const int64_t period = field_count_or(fields, "index_topk_freq", MAX_LAYERS, 1);
    const int64_t offset = (int64_t)field_number(fields, offset_key, 0, MAX_LAYERS, 2);
    const char *pattern = field_text(fields, "index_topk_pattern", NULL);
    const char *type =
        cJSON_GetStringValue(cJSON_GetArrayItem(field_value(fields, "indexer_types"), (int)index));
    if (pattern != NULL) {
        return (size_t)index >= strnlen(pattern, MAX_LAYERS) || pattern[index] != 'S';
    }
    return type != NULL ? strcmp(type, "shared") != 0 : MAX(index - offset + 1, 0) % period == 0;
}

/* Prefill expands the latent into heads; decode works on the latent itself. */
static void read_latent_attention(ConfigReader *reader, int64_t index, LlmLayer *layer)
{
    Fields *fields = &reader->fields;
    const int64_t hidden = reader->llm->hidden_size;
    const int64_t heads = reader->llm->attention_heads;
    const int64_t rank = field_count(fields, "kv_lora_rank", MAX_WIDTH);
    const int64_t query_rank = field_count_or(fields, "q_lora_rank", MAX_WIDTH, 0);
    const int64_t rope = field_count(fields, "qk_rope_head_dim", MAX_HEADS);
    const int64_t nope = field_count(fields, "qk_nope_head_dim", MAX_HEADS);
    const int64_t value = field_count(fields, "v_head_dim", MAX_HEADS);
    const int64_t query_inputs = query_rank > 0 ? query_rank : hidden;
    const ModuleBuilder module = attention_module(layer);
    add_matrix(&module, "q_a_proj fused_qkv_a_proj", hidden, query_rank, SPLIT_NEVER);
    add_matrix(&module, "kv_a_proj_with_mqa fused_qkv_a_proj", hidden, rank + rope, SPLIT_NEVER);
    add_matrix(&module, query_rank > 0 ? "q_b_proj" : "q_proj", query_inputs, heads * (nope + rope),
               SPLIT_EVENLY);
    add_matrix(&module, LATENT_EXPANSION, rank, heads * (nope + value), SPLIT_EVENLY);
    add_matrix(&module, "o_proj", heads * value, hidden, SPLIT_EVENLY);
    if (field_flag(fields, "mla_use_output_gate", false)) {
        add_matrix(&module, "g_proj", hidden, heads * value, SPLIT_EVENLY);
    }
    layer->heads = heads;
    layer->kv_heads = 1;
    layer->kv_head_elements = rank + rope;
    layer->prefill_pair_flops = 2 * heads * (nope + rope + value);
    layer->decode_pair_flops = 2 * heads * (2 * rank + rope);
    layer->unscaled_parameters += query_rank + rank;
    if (has_trait(reader, INDEXER) || field_value(fields, "index_topk") != NULL) {
        layer->topk_tokens = field_count(fields, "index_topk", KVSIM_MAX_TOKENS);
        reader->llm->kernel_block_size = INDEXER_BLOCK_SIZE;
        if (has_own_indexer(fields, index)) {
            const int64_t dim = add_indexer(reader, layer, query_inputs);
            add_matrix(&module, "indexer.wk", hidden, dim, SPLIT_NEVER);
        }
    }
}

/* ---- DeepSeek V4's compressed attention ---- */

static int64_t read_compress_ratio(ConfigReader *reader, int64_t index)
{
    const cJSON *ratios = read_layer_list(reader, &reader->fields, "compress_ratios");
    const double ratio = cJSON_GetNumberValue(cJSON_GetArrayItem(ratios, (int)index));
    if (ratio != 0 && ratio != 1 && ratio != INDEXED_COMPRESS_RATIO && ratio != 128) {
        fields_fail(&reader->fields, "\"compress_ratios\" must give each layer 0, 4 or 128");
        return 0;
    }
    return ratio > 1 ? (int64_t)ratio : 0;
}

/* One vector is both key and value. A compressor makes a value and a weight of each token, and at
 * a ratio of 4 makes two of each, since its groups of tokens overlap. */
static void read_compressed_attention(ConfigReader *reader, int64_t index, LlmLayer *layer)
{
    Fields *fields = &reader->fields;
    const int64_t hidden = reader->llm->hidden_size;
    const int64_t heads = reader->llm->attention_heads;
    const int64_t dim = field_count(fields, "head_dim", MAX_HEADS);
    const int64_t query_rank = field_count(fields, "q_lora_rank", MAX_WIDTH);
    const int64_t output_rank = field_count(fields, "o_lora_rank", MAX_WIDTH);
    const int64_t groups = field_count(fields, "o_groups", heads);
    const int64_t streams = field_count_or(fields, "hc_mult", 64, 0);
    const ModuleBuilder module = attention_module(layer);
    add_matrix(&module, "wq_a", hidden, query_rank, SPLIT_NEVER);
    add_matrix(&module, "wkv", hidden, dim, SPLIT_NEVER);
    add_matrix(&module, "wq_b", query_rank, heads * dim, SPLIT_EVENLY);
    add_matrix(&module, "wo_a", heads * dim / groups, groups * output_rank, SPLIT_EVENLY);
    add_matrix(&module, "wo_b", groups * output_rank, hidden, SPLIT_EVENLY);
    layer->compress_ratio = read_compress_ratio(reader, index);
    layer->mixer = layer->compress_ratio > 0 ? MIXER_FULL : MIXER_SLIDING;
    if (layer->compress_ratio == INDEXED_COMPRESS_RATIO) {
        layer->topk_tokens = field_count(fields, "index_topk", KVSIM_MAX_TOKENS);
        const int64_t index_dim = add_indexer(reader, layer, query_rank);
        add_matrix(&module, NULL, hidden, 4 * (dim + index_dim), SPLIT_NEVER);
    } else if (layer->compress_ratio > 0) {
        add_matrix(&module, NULL, hidden, 2 * dim, SPLIT_NEVER);
    }
    layer->heads = heads;
    layer->kv_heads = 1;
    layer->kv_head_elements = dim;
    layer->prefill_pair_flops = 4 * heads * dim;
    layer->decode_pair_flops = layer->prefill_pair_flops;
    /* Hyper-connections mix the residual streams before the attention and before the experts. */
    layer->unscaled_parameters += query_rank + dim + 2 * (2 + streams) * streams * streams * hidden;
    reader->llm->kernel_block_size = COMPRESSED_BLOCK_SIZE;
    reader->llm->kv_cache_dtype = "fp8";
}

void attention_read(ConfigReader *reader, int64_t index)
{
    LlmLayer *layer = &reader->llm->layers[index];
    if (has_trait(reader, COMPRESSED_ATTENTION)) {
        read_compressed_attention(reader, index, layer);
    } else if (has_trait(reader, LATENT_ATTENTION)) {
        read_latent_attention(reader, index, layer);
    } else {
        add_heads(reader, layer, read_head_shape(reader, layer->mixer));
    }
    if (has_trait(reader, BLOCK_INDEXER)) {
        add_block_indexer(reader, index, layer);
    }
}
