/* Reading configs and datasheets, and splitting a model among GPUs. */
#include <string.h>

#include "models/catalogue.h"
#include "models/fit.h"

#include "sim/base/numbers.h"
#include "sim/base/text.h"
#include "tests/support/testing.h"

/* Heads of 16; a layer has 2 x 64 x 64 + 2 x 64 x 32 of attention, and 3 x 64 x 100 of feed. */
#define TOY                                                                                        \
    "\"num_hidden_layers\": 6, \"hidden_size\": 64, \"num_attention_heads\": 4, "                  \
    "\"num_key_value_heads\": 2, \"intermediate_size\": 100, \"vocab_size\": 1000, \"head_dim\": " \
    "16"
enum {
    TOY_MATRICES = 6 * (12288 + 19200),
    TOY_NORMS = 6 * 128 + 64,
    TOY_TABLE = 64000
};

static const Llm *parsed(Arena *arena, const char *text)
{
    KvsimError error;
    Llm *llm = ARENA_NEW(arena, Llm);
    assert_ok(llm_parse(arena, "config.json", text, strlen(text), llm, &error), &error);
    return llm;
}

static const Llm *toy(Arena *arena, const char *type, const char *more)
{
    return parsed(arena, text_format(arena, "{\"model_type\": \"%s\", " TOY "%s%s}", type,
                                     *more != '\0' ? ", " : "", more));
}

static const Llm *named(Arena *arena, const char *name)
{
    CatalogueEntry entry;
    assert_true(catalogue_find(arena, CATALOGUE_LLMS, name, &entry));
    return parsed(arena, entry.text);
}

static Deployment deployed(Arena *arena, const Llm *llm, const char *gpu_name, int32_t ranks,
                           const char *quantization, const char *kv_cache_dtype)
{
    KvsimError error;
    CatalogueEntry entry;
    Gpu *gpu = ARENA_NEW(arena, Gpu);
    assert_true(catalogue_find(arena, CATALOGUE_GPUS, gpu_name, &entry));
    assert_ok(gpu_parse(arena, entry.name, entry.text, strlen(entry.text), gpu, &error), &error);
    Deployment deployment = deployment_of_one_gpu(gpu, ENGINE_VLLM);
    deployment.llm = llm;
    deployment.tensor_parallel_size = ranks;
    assert_ok(deployment_set_types(&deployment, "auto", quantization, kv_cache_dtype, &error),
              &error);
    return deployment;
}

static Shard shard_of(Arena *arena, const Llm *llm, int32_t ranks)
{
    const Deployment deployment = deployed(arena, llm, "h200", ranks, "auto", "auto");
    return deployment_shard(&deployment, 0);
}

static void a_dense_model_is_counted_exactly(void **state)
{
    assert_int_equal(llm_parameters(toy(*state, "llama", "")),
                     TOY_MATRICES + TOY_NORMS + 2 * TOY_TABLE);
    assert_int_equal(llm_parameters(toy(*state, "llama", "\"tie_word_embeddings\": true")),
                     TOY_MATRICES + TOY_NORMS + TOY_TABLE);
    assert_true(toy(*state, "gemma", "")->tied_embeddings);
    assert_int_equal(shard_of(*state, toy(*state, "llama", ""), 1).kv_bytes_per_token,
                     6 * 2 * 2 * 16 * 2);
}

static void configs_are_read_as_python_writes_them(void **state)
{
    const Llm *nested =
        parsed(*state, "{\"model_type\": \"llava\", \"note\": \"NaN \\\" Infinity\", "
                       "\"limit\": [-Infinity,NaN,Infinity], \"text_config\": "
                       "{\"model_type\": \"llama\", \"sliding_window\": null, " TOY "}}");
    assert_int_equal(llm_parameters(nested), llm_parameters(toy(*state, "llama", "")));
    assert_string_equal(
        parsed(*state, "{\"architectures\": [\"Qwen3MoeForCausalLM\"], " TOY "}")->model_type,
        "qwen3_moe");
}

static void windows_follow_each_familys_rule(void **state)
{
    static const struct {
        const char *type, *more;
        int64_t sliding;
    } cases[] = {
        {"mistral", "\"sliding_window\": 8", 6},
        {"mistral", "\"sliding_window\": 8, \"max_position_embeddings\": 8", 0},
        {"gemma2", "\"sliding_window\": 8", 3},
        {"gemma3_text", "\"sliding_window\": 8", 5},
        {"qwen2", "\"sliding_window\": 8", 0},
        {"qwen2", "\"sliding_window\": 8, \"use_sliding_window\": true, \"max_window_layers\": 4",
         2},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(llm_count_layers(toy(*state, cases[i].type, cases[i].more), MIXER_SLIDING),
                         cases[i].sliding);
    }
}

static void quantized_checkpoints_give_their_bits_per_weight(void **state)
{
    static const struct {
        const char *config;
        double bits;
    } cases[] = {
        {"\"quant_method\": \"fp8\"", 8},
        {"\"quant_method\": \"awq\", \"bits\": 4, \"group_size\": 32", 4 + 20.0 / 32},
        {"\"quant_method\": \"gptq\", \"bits\": 8, \"group_size\": -1", 8},
        {"\"quant_method\": \"modelopt\", \"quant_algo\": \"NVFP4\"", 4.5},
        {"\"quant_method\": \"bitsandbytes\", \"bnb_4bit_use_double_quant\": true",
         4 + 8.0 / 64 + 32.0 / 64 / 256},
        {"\"quant_method\": \"quark\", \"global_quant_config\": {\"weight\": [{\"dtype\": "
         "\"fp8_e4m3\"}, {\"dtype\": \"int4\"}]}",
         4.125},
        {"\"quant_algo\": null, \"kv_cache_quant_algo\": \"FP8\"", 16},
        {"\"quant_method\": \"compressed-tensors\", \"config_groups\": {\"g\": {\"weights\": "
         "{\"num_bits\": 4, \"group_size\": 128}}}",
         4.125},
        {"\"quant_method\": \"compressed-tensors\", \"config_groups\": {\"g\": {\"weights\": "
         "{\"num_bits\": 8, \"group_size\": null}, \"input_activations\": {}}}",
         8},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const Llm *llm = toy(*state, "llama",
                             text_format(*state, "\"quantization_config\": {%s}", cases[i].config));
        assert_near(shard_of(*state, llm, 1).weight_bytes,
                    TOY_MATRICES * cases[i].bits / 8 + 2 * (TOY_NORMS + 2 * TOY_TABLE), 1);
    }
}

/* Of a layer's 31,488 weights, q and o have 4,096 each, k and v 2,048, and each feed matrix 6,400.
 */
static void each_format_leaves_out_the_modules_that_it_names(void **state)
{
#define FP8 "\"quant_method\": \"fp8\", "
    static const struct {
        const char *config;
        int plain_weights;
    } cases[] = {
        {FP8 "\"ignore\": [\"lm_head\", \"re:.*self_attn.*\"]", 6 * 12288},
        {FP8 "\"ignore\": [\"re:model\\\\.layers\\\\.[0-1]\\\\.mlp\\\\.(?:up|down)_proj$\"]",
         2 * 12800},
        {FP8 "\"exclude_modules\": [\"model.layers.0.self_attn*\", \"model.layers.5*\"]",
         12288 + 31488},
        {FP8 "\"ignored_layers\": [\"layers.1.self_attn.q_proj\", \"layers.1.self_attn.k_proj\"]",
         6144},
        {FP8 "\"modules_to_not_convert\": [\"gate\", \"model.layers.*.mlp.down_proj\"]", 6 * 6400},
        {FP8 "\"ignore\": [\"vision_model.layers.0.self_attn.o_proj\", "
             "\"layers.0.self_attn.q_norm\", \"mtp.layers.0*\", \"model.layers.6\", 7]",
         0},
        {"\"quant_method\": \"gptq\", \"bits\": 8, \"group_size\": -1, \"dynamic\": "
         "{\"-:.*\\\\.\\\\d+\\\\.mlp.*\": {}}",
         6 * 19200},
        {"\"quant_method\": \"gptq\", \"bits\": 8, \"group_size\": -1, \"dynamic\": "
         "{\"+:.*down_proj\": {}, \"-:.*mlp.*\": {}}",
         6 * 12800},
        {"\"quant_method\": \"gptq\", \"bits\": 8, \"group_size\": -1, "
         "\"modules_in_block_to_quantize\": [[\"self_attn.q_proj\", \"self_attn.o_proj\"], "
         "\"mlp\"]",
         6 * 4096},
        {"\"quant_method\": \"quark\", \"global_quant_config\": {\"weight\": {\"dtype\": "
         "\"fp8_e4m3\"}}, \"exclude\": [\"*self_attn*\"]",
         6 * 12288},
        {"\"quant_algo\": \"MIXED_PRECISION\", \"quantized_layers\": {\"model.layers.2.mlp\": "
         "{\"quant_algo\": \"FP8\"}}",
         TOY_MATRICES - 19200},
        {"\"quant_method\": \"compressed-tensors\", \"config_groups\": {\"g\": {\"targets\": "
         "[\"re:.*mlp.*\"], \"weights\": {\"num_bits\": 8}}}",
         6 * 12288},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *config = text_format(*state, "\"quantization_config\": {%s}", cases[i].config);
        assert_near(shard_of(*state, toy(*state, "llama", config), 1).weight_bytes,
                    TOY_MATRICES + cases[i].plain_weights + 2 * (TOY_NORMS + 2 * TOY_TABLE), 1);
    }
}

static void an_open_layer_number_in_a_regular_expression_covers_longer_ones(void **state)
{
    const Llm *llm = toy(*state, "llama",
                         "\"num_hidden_layers\": 12, \"quantization_config\": "
                         "{" FP8 "\"ignore\": [\"re:model.layers.1.*\"]}");
    for (int64_t i = 0; i < llm->layer_count; i++) {
        assert_near(llm->layers[i].matrices[0].format.bits, i == 1 || i >= 10 ? 0 : 8, 0);
    }
}

static void an_fp8_checkpoint_may_store_its_experts_in_four_bits(void **state)
{
    const Llm *llm = toy(*state, "mimo_v2",
                         "\"n_routed_experts\": 4, \"num_experts_per_tok\": 2, "
                         "\"quantization_config\": {" FP8 "\"store_dtype\": \"mxfp4\"}");
    const LlmLayer *layer = &llm->layers[0];
    for (int32_t k = 0; k < layer->matrix_count; k++) {
        assert_near(layer->matrices[k].format.bits,
                    layer->matrices[k].module == MODULE_EXPERTS ? 4.25 : 8, 0);
    }
}

/* Llama 4 and MiniMax M2 ship with these. */
static void keys_that_only_sound_like_sizes_are_passed_over(void **state)
{
    const Llm *llm = toy(*state, "llama",
                         "\"for_llm_compressor\": true, \"use_cache\": true, "
                         "\"mlp_intermediate_size\": 8192, \"model_max_length\": 999");
    assert_int_equal(llm_parameters(llm), llm_parameters(toy(*state, "llama", "")));
    assert_int_equal(llm->max_position, 999);
}

static void layers_that_share_kv_keep_none(void **state)
{
    const Llm *llm = toy(*state, "llama", "\"num_kv_shared_layers\": 2");
    assert_int_equal(shard_of(*state, llm, 1).kv_bytes_per_token, 4 * 2 * 2 * 16 * 2);
}

static void a_hybrids_blocks_may_be_listed_in_letters_or_in_words(void **state)
{
    static const char mamba[] = "\"mamba_num_heads\": 2, \"mamba_head_dim\": 8, \"n_groups\": 1, "
                                "\"ssm_state_size\": 4, \"conv_kernel\": 4";
    const Llm *letters =
        toy(*state, "nemotron_h",
            text_format(*state, "%s, \"hybrid_override_pattern\": \"M-*-M*\"", mamba));
    const Llm *words =
        toy(*state, "nemotron_h",
            text_format(*state,
                        "%s, \"layers_block_type\": [\"mamba\", \"mlp\", \"attention\", "
                        "\"mlp\", \"mamba\", \"attention\"]",
                        mamba));
    assert_int_equal(shard_of(*state, words, 1).kv_bytes_per_token, 2 * 2 * 2 * 16 * 2);
    assert_int_equal(llm_parameters(words), llm_parameters(letters));
}

static void what_cannot_be_sized_is_refused_by_name(void **state)
{
    static const char *const cases[][2] = {
        {"{\"model_type\": \"rwkv7\", \"architectures\": [\"RWKV7ForCausalLM\"], " TOY "}",
         "RWKV7ForCausalLM"},
        {"{\"model_type\": \"llama\", \"num_experts\": 4, " TOY "}", "has experts"},
        {"{\"model_type\": \"llama\", \"kv_lora_rank\": 4, " TOY "}", "kv_lora_rank"},
        {"{\"model_type\": \"llama\", \"kv_compression_ratio\": 2, " TOY "}",
         "kv_compression_ratio"},
        {"{\"model_type\": \"llama\", \"mamba_ssm_dtype\": \"int3\", " TOY "}", "mamba_ssm_dtype"},
        {"{\"model_type\": \"llama\", \"layer_types\": [\"mamba\"], " TOY "}", "layer_types"},
        {"{\"model_type\": \"llama\", \"quantization_config\": {\"quant_method\": \"aqlm\"}, " TOY
         "}",
         "aqlm"},
        {"{\"model_type\": \"llama\", " TOY ", \"hidden_size\": Infinity}", "hidden_size"},
        {"{\"model_type\": \"llama\", " TOY ", \"num_hidden_layers\": 1e9}", "num_hidden_layers"},
        {"{\"model_type\": \"llama\", " TOY ", \"num_key_value_heads\": 3}", "must divide"},
        {"{\"model_type\": \"llama\"}", "num_hidden_layers"},
        {"{\"model_type\": \"llama\", " TOY ", \"num_key_value_heads\": 0}", "from 1 to"},
        {"{\"model_type\": \"llama\", " TOY ", \"intermediate_size\": null}",
         "\"intermediate_size\" is missing"},
        {"[]", "not a Hugging Face config"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        KvsimError error;
        Llm llm;
        assert_false(
            llm_parse(*state, "config.json", cases[i][0], strlen(cases[i][0]), &llm, &error));
        assert_contains(error.message, cases[i][1]);
    }
}

static void every_catalogue_entry_parses_and_is_found_by_its_name(void **state)
{
    for (size_t i = 0; i < catalogue_count(CATALOGUE_LLMS); i++) {
        const CatalogueEntry entry = catalogue_entry(*state, CATALOGUE_LLMS, i);
        assert_int_equal(llm_parameters(named(*state, entry.name)),
                         llm_parameters(parsed(*state, entry.text)));
    }
    const Llm *llm = named(*state, "meta-llama/Meta-Llama-3.1-8B-Instruct");
    assert_int_equal(llm_parameters(llm), 8030261248);
    for (size_t i = 0; i < catalogue_count(CATALOGUE_GPUS); i++) {
        const char *name = catalogue_entry(*state, CATALOGUE_GPUS, i).name;
        assert_string_equal(deployed(*state, llm, name, 1, "auto", "auto").gpu->name, name);
    }
    assert_string_equal(deployed(*state, llm, "NVIDIA H100 80GB HBM3", 1, "auto", "auto").gpu->name,
                        "h100-sxm");
    assert_int_equal(deployed(*state, llm, "h100-sxm", 1, "auto", "auto").gpu->max_num_seqs, 1024);
    assert_int_equal(deployed(*state, llm, "a100-80gb", 1, "auto", "auto").gpu->max_num_seqs, 256);
}

static void catalogue_models_have_their_published_sizes(void **state)
{
    static const struct {
        const char *name;
        double billions;
    } cases[] = {{"llama-3.1-405b", 405.9},
                 {"llama-3.2-1b", 1.236},
                 {"qwen2.5-1.5b", 1.54},
                 {"qwen2.5-3b", 3.09},
                 {"qwen2.5-14b", 14.7},
                 {"qwen2.5-32b", 32.5},
                 {"qwen3-vl-2b", 2.13},
                 {"qwen3-vl-4b", 4.44},
                 {"qwen3-vl-8b", 8.77},
                 {"mistral-7b-v0.3", 7.25},
                 {"mistral-small-3.1-24b-2503", 24},
                 {"phi-4", 14.7},
                 {"glm-4.5-air", 106},
                 {"glm-4.5", 355},
                 {"glm-4.7-flash", 30},
                 {"kimi-linear-48b-a3b", 49.1},
                 {"llama-4-scout-17b-16e", 109},
                 {"llama-3.2-3b", 3.213},
                 {"qwen2.5-72b", 72.7},
                 {"qwen3-8b", 8.19},
                 {"qwen3-235b-a22b", 235},
                 {"nemotron-h-56b", 56},
                 {"qwen3-next-80b-a3b", 80},
                 {"gemma-4-26b-a4b", 26},
                 {"gemma-3-27b", 27.4},
                 {"deepseek-v3.2", 671},
                 {"deepseek-v4-flash", 284},
                 {"kimi-k3", 2800},
                 {"glm-5", 744},
                 {"minimax-m3", 427},
                 {"mimo-v2-flash", 309},
                 {"qwen3.5-397b-a17b", 397},
                 {"nemotron-3-super-120b-a12b", 120},
                 {"nemotron-3-ultra-550b-a55b", 550}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_near((double)llm_parameters(named(*state, cases[i].name)) / 1e9 / cases[i].billions,
                    1, 0.01);
    }
    assert_near(llm_active_parameters(named(*state, "mixtral-8x7b")), 12.9e9, 0.05e9);
}

static void kv_heads_are_split_until_each_gpu_has_one(void **state)
{
    const Llm *llm = named(*state, "llama-3.1-70b");
    assert_int_equal(shard_of(*state, llm, 4).kv_bytes_per_token, 327680 / 4);
    assert_int_equal(shard_of(*state, llm, 16).kv_bytes_per_token, 327680 / 8);
}

static void a_latent_is_whole_on_every_gpu(void **state)
{
    const Llm *llm = named(*state, "deepseek-v3");
    assert_int_equal(shard_of(*state, llm, 8).kv_bytes_per_token, 70272);
    const Deployment packed = deployed(*state, llm, "h200", 8, "auto", "fp8_ds_mla");
    assert_int_equal(deployment_shard(&packed, 0).kv_bytes_per_token, 61 * 656);
}

static void a_hybrid_keeps_a_fixed_state(void **state)
{
    const Shard shard = shard_of(*state, named(*state, "qwen3-next-80b-a3b"), 1);
    assert_int_equal(shard.kv_bytes_per_token, 12 * 2 * 2 * 256 * 2);
    assert_int_equal(shard.state_bytes, 36 * (32 * 128 * 128 + 3 * (2 * 16 + 32) * 128) * 2);
}

static void spare_layers_go_to_the_stages_before_the_last(void **state)
{
    Deployment deployment = deployed(*state, toy(*state, "llama", ""), "t4", 1, "auto", "auto");
    deployment.pipeline_parallel_size = 4;
    const int64_t layers[] = {1, 2, 2, 1};
    int64_t weight_bytes = 0;
    for (int32_t stage = 0; stage < 4; stage++) {
        assert_int_equal(deployment_shard(&deployment, stage).layers, layers[stage]);
        weight_bytes += deployment_shard(&deployment, stage).weight_bytes;
    }
    assert_int_equal(weight_bytes, 2 * llm_parameters(deployment.llm));
}

static void an_adapter_has_its_rank_on_both_sides_of_every_matrix(void **state)
{
    const Deployment deployment =
        deployed(*state, named(*state, "llama-3.1-8b"), "t4", 1, "auto", "auto");
    const int64_t sides = 2 * (4096 + 4096) + 2 * (4096 + 1024) + 3 * (4096 + 14336);
    assert_int_equal(deployment_adapter_bytes(&deployment, 16), 32 * sides * 16 * 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_dense_model_is_counted_exactly),
        ARENA_TEST(configs_are_read_as_python_writes_them),
        ARENA_TEST(windows_follow_each_familys_rule),
        ARENA_TEST(quantized_checkpoints_give_their_bits_per_weight),
        ARENA_TEST(each_format_leaves_out_the_modules_that_it_names),
        ARENA_TEST(an_open_layer_number_in_a_regular_expression_covers_longer_ones),
        ARENA_TEST(an_fp8_checkpoint_may_store_its_experts_in_four_bits),
        ARENA_TEST(keys_that_only_sound_like_sizes_are_passed_over),
        ARENA_TEST(layers_that_share_kv_keep_none),
        ARENA_TEST(a_hybrids_blocks_may_be_listed_in_letters_or_in_words),
        ARENA_TEST(what_cannot_be_sized_is_refused_by_name),
        ARENA_TEST(every_catalogue_entry_parses_and_is_found_by_its_name),
        ARENA_TEST(catalogue_models_have_their_published_sizes),
        ARENA_TEST(kv_heads_are_split_until_each_gpu_has_one),
        ARENA_TEST(a_latent_is_whole_on_every_gpu),
        ARENA_TEST(a_hybrid_keeps_a_fixed_state),
        ARENA_TEST(spare_layers_go_to_the_stages_before_the_last),
        ARENA_TEST(an_adapter_has_its_rank_on_both_sides_of_every_matrix),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
