/* Feed-forward blocks, dense or of experts, and which layers have which. */
#include <stdlib.h>
#include <string.h>

#include "models/config/reader.h"
#include "sim/base/numbers.h"
#include "sim/base/text.h"

static const char DENSE_PARENTS[] = "mlp feed_forward ffn mixer shared_mlp";
static const char SHARED_PARENTS[] =
    "mlp.shared_experts mlp.shared_expert block_sparse_moe.shared_experts ffn.shared_experts "
    "mixer.shared_experts feed_forward.shared_expert shared_mlp share_expert";
/* The first expert stands for all of them. */
static const char EXPERT_PARENTS[] =
    "mlp.experts.0 block_sparse_moe.experts.0 ffn.experts.0 mixer.experts.0 "
    "feed_forward.experts.0 mlp.experts moe";
/* Where "mlp" is a dense block beside the experts, and does not hold them. */
static const char SIBLING_EXPERT_PARENTS[] = "experts.0 moe.experts.0 experts";

static void add_block(const ConfigReader *reader, const ModuleBuilder *module, int64_t hidden,
                      int64_t width)
{
    if (!has_trait(reader, UNGATED_FEED)) {
        add_matrix(module, "gate_proj gate_up_proj w1", hidden, width, SPLIT_EVENLY);
    }
    add_matrix(module, "up_proj gate_up_proj w3", hidden, width, SPLIT_EVENLY);
    add_matrix(module, "down_proj w2", width, hidden, SPLIT_EVENLY);
}

static void add_unrouted(ConfigReader *reader, LlmLayer *layer, const char *parents, int64_t width)
{
    const ModuleBuilder module = {layer, MODULE_FEED, parents, 1};
    add_block(reader, &module, reader->llm->hidden_size, width);
    reader->llm->feed_width = MAX(reader->llm->feed_width, width);
}

void feeds_add_dense(ConfigReader *reader, LlmLayer *layer, int64_t width)
{
    add_unrouted(reader, layer, DENSE_PARENTS, width);
}

int64_t feeds_dense_width(ConfigReader *reader)
{
    Fields *fields = &reader->fields;
    const int64_t own_width = field_count_or(
        fields, "dense_intermediate_size intermediate_size_mlp shared_intermediate_size", MAX_WIDTH,
        0);
    return own_width > 0 ? own_width : field_count(fields, "intermediate_size", MAX_WIDTH);
}

/* The width of what every token passes through beside its routed experts. */
static int64_t shared_width(ConfigReader *reader)
{
    Fields *fields = &reader->fields;
    const int64_t count =
        field_count_or(fields, "n_shared_experts num_shared_experts moe_num_shared_experts",
                       MAX_HEADS, has_trait(reader, ONE_SHARED_EXPERT));
    return field_count_or(fields,
                          "shared_expert_intermediate_size shared_intermediate_size "
                          "moe_shared_expert_intermediate_size share_expert_dim",
                          MAX_WIDTH, count * reader->llm->expert_width);
}

void feeds_add_experts(ConfigReader *reader, LlmLayer *layer)
{
    const Llm *llm = reader->llm;
    const bool beside_dense = field_flag(&reader->fields, "enable_moe_block", false);
    const ModuleBuilder experts = {layer, MODULE_EXPERTS,
                                   beside_dense ? SIBLING_EXPERT_PARENTS : EXPERT_PARENTS,
                                   llm->experts};
    add_block(reader, &experts, llm->expert_hidden_size, llm->expert_width);
    const int64_t biases = 2 * llm->expert_width + llm->hidden_size + 1;
    layer->unscaled_parameters +=
        llm->experts * (llm->hidden_size + (has_trait(reader, EXPERT_BIAS) ? biases : 0));
    if (beside_dense) {
        feeds_add_dense(reader, layer, feeds_dense_width(reader));
    } else {
        add_unrouted(reader, layer, SHARED_PARENTS, shared_width(reader));
    }
    if (llm->expert_hidden_size != llm->hidden_size) {
        const ModuleBuilder latent = {layer, MODULE_FEED, "mixer", 1};
        const bool may_be_quantized = has_trait(reader, SINGLE_BLOCKS);
        add_matrix(&latent, may_be_quantized ? "fc1_latent_proj" : NULL, llm->hidden_size,
                   llm->expert_hidden_size, SPLIT_NEVER);
        add_matrix(&latent, may_be_quantized ? "fc2_latent_proj" : NULL, llm->expert_hidden_size,
                   llm->hidden_size, SPLIT_NEVER);
    }
}

void feeds_read_expert_sizes(ConfigReader *reader)
{
    Fields *fields = &reader->fields;
    Llm *llm = reader->llm;
    llm->experts = field_count_or(
        fields, "n_routed_experts num_local_experts num_experts moe_num_experts", MAX_HEADS, 0);
    llm->expert_hidden_size = llm->hidden_size;
    if (llm->experts == 0) {
        return;
    }
    if (!has_trait(reader, HAS_EXPERTS)) {
        note_unread_shape(reader, text_format(reader->arena, "a %s model that has experts",
                                              reader->family->model_type));
    }
    llm->experts_per_token = field_count(fields,
                                         "num_experts_per_tok num_experts_per_token "
                                         "experts_per_token top_k_experts moe_top_k moe_k",
                                         llm->experts);
    llm->expert_width = field_count(
        fields, "moe_intermediate_size expert_intermediate_size intermediate_size", MAX_WIDTH);
    llm->expert_hidden_size = field_count_or(fields, "moe_latent_size routed_expert_hidden_size",
                                             MAX_WIDTH, llm->hidden_size);
}

/* Layer numbers between commas, as Step writes them. */
static LayerSet layers_in_text(Fields *fields, const char *text)
{
    LayerSet set = {{false}};
    for (text += strspn(text, ", "); *text != '\0'; text += strspn(text, ", ")) {
        char *end = NULL;
        const long index = strtol(text, &end, 10);
        if (end == text || index < 0 || index >= MAX_LAYERS) {
            fields_fail(fields, "\"moe_layers_enum\" must be layer numbers between commas");
            break;
        }
        set.holds[index] = true;
        text = end;
    }
    return set;
}

/* Families say which layers have experts by a list of their own, or by one of several rules. */
static LayerSet read_expert_layers(ConfigReader *reader)
{
    Fields *fields = &reader->fields;
    const char *listed = field_text(fields, "moe_layers_enum", NULL);
    if (listed != NULL) {
        return layers_in_text(fields, listed);
    }
    const bool has_flags = cJSON_IsArray(field_value(fields, "moe_layer_freq"));
    const cJSON *list =
        read_layer_list(reader, fields, has_flags ? "moe_layer_freq" : "mlp_layer_types");
    const LayerSet dense = read_layer_numbers(fields, "mlp_only_layers", 0);
    const int64_t first =
        field_count_or(fields, "first_k_dense_replace moe_layer_start_index", MAX_LAYERS, 0);
    const int64_t step = field_count_or(
        fields, "decoder_sparse_step interleave_moe_layer_step moe_layer_interval", MAX_LAYERS, 1);
    const int64_t period = has_flags ? 1 : field_count_or(fields, "moe_layer_freq", MAX_LAYERS, 1);
    LayerSet set = {{false}};
    for (int64_t i = 0; i < reader->llm->layer_count; i++) {
        const cJSON *item = cJSON_GetArrayItem(list, (int)i);
        set.holds[i] = item == NULL
                           ? i >= first && !dense.holds[i] && (i + 1) % step == 0 && i % period == 0
                       : cJSON_IsString(item) ? strcmp(item->valuestring, "dense") != 0
                                              : cJSON_GetNumberValue(item) != 0;
    }
    return set;
}

void feeds_add_all(ConfigReader *reader)
{
    Llm *llm = reader->llm;
    const LayerSet routed = read_expert_layers(reader);
    const bool wide_where_shared = field_flag(&reader->fields, "use_double_wide_mlp", false);
    for (int64_t i = 0; i < llm->layer_count; i++) {
        LlmLayer *layer = &llm->layers[i];
        if (llm->experts > 0 && routed.holds[i]) {
            feeds_add_experts(reader, layer);
        } else {
            const int64_t factor = wide_where_shared && layer->shares_kv ? 2 : 1;
            feeds_add_dense(reader, layer, factor * feeds_dense_width(reader));
        }
        layer->unscaled_parameters += (has_trait(reader, FOUR_NORMS) ? 4 : 2) * llm->hidden_size;
    }
}
