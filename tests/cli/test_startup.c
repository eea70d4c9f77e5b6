/* An engine's start-up, as `size` reports it and `run` begins with it. Figures that are called
 * logged are from users' published start-up logs. */
#include <string.h>

#include "sim/base/numbers.h"
#include "sim/base/text.h"
#include "tests/support/command.h"

#define LOAD " --prompt-tokens 1000 --output-tokens 20 --clients 4 --count 8 --policy lru"
#define GIB 1073741824.0

/* Whether or not the engine would start. */
static const cJSON *size_of(Arena *arena, const char *options)
{
    const Ran ran = command_run(arena, "size %s --json", options);
    if (ran.json == NULL) {
        fail_msg("size %s: %s", options, ran.err);
    }
    assert_int_equal(ran.status, cJSON_IsFalse(json_at(ran.json, "passed")));
    return ran.json;
}

static bool fits(const cJSON *size)
{
    return cJSON_IsTrue(json_at(size, "fits"));
}

static const char *group_types(Arena *arena, const cJSON *size)
{
    Text initials = {.arena = arena};
    const cJSON *group = NULL;
    cJSON_ArrayForEach (group, json_at(size, "kv_groups")) {
        text_add(&initials, "%c", json_string_at(group, "type", "?")[0]);
    }
    return text_string(&initials);
}

static void groups_follow_the_order_and_counts_of_the_layers(void **state)
{
    static const char *const cases[][2] = {
        {"--model llama-3.1-8b", "f"},
        {"--model gemma-3-27b", "wwwwwwf"},
        {"--model gpt-oss-120b", "wf"},
        {"--model gpt-oss-120b --disable-hybrid-kv-cache-manager", "f"},
        {"--model gpt-oss-120b --engine vllm-v0", "f"},
        {"--model llama-4-scout-17b-16e", "cccf"},
        {"--model qwen3-next-80b-a3b", "sssf"},
        {"--model glm-5.2", "f"},
        {"--model deepseek-v4-flash", "fwwww"},
        {"--model llama-3.1-8b --kv-groups full,window:4,chunked:8,state", "fwcs"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(group_types(*state, size_of(*state, cases[i][0])), cases[i][1]);
    }
    /* Gemma 4's full layers have half the bytes a token, so twice the tokens a block. */
    assert_near(
        figure_at(item_at(size_of(*state, "--model gemma-4-31b"), "kv_groups", 5), "block_size"),
        32, 0);
}

static void hybrid_pools_give_the_logged_tokens_and_concurrency(void **state)
{
#define OSS                                                                                        \
    "--model gpt-oss-120b --gpu h200 -tp 4 --num-gpu-blocks-override 330018 --max-model-len "      \
    "16384 --max-num-batched-tokens 2048"
    static const struct {
        const char *options;
        double tokens, concurrency;
    } cases[] = {
        {"--model gemma-3-27b --engine vllm-0.19 --num-gpu-blocks-override 15997 --max-model-len "
         "8192 --max-num-batched-tokens 8192",
         36560, 4.46},
        {OSS " --engine vllm-0.19", 2640144, 284.25},
        {OSS, 4194736, 256.03},
        {"--model nvidia/Qwen3.6-35B-A3B-NVFP4 --kv-cache-memory-bytes 6.01GiB --max-model-len "
         "131072 --max-num-seqs 1",
         569878, 4.35},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const cJSON *size = size_of(*state, cases[i].options);
        assert_near(figure_at(size, "logged.kv_cache_tokens"), cases[i].tokens, 0);
        assert_near(figure_at(size, "kv_tokens"), cases[i].tokens, 0);
        assert_near(figure_at(size, "logged.max_concurrency"), cases[i].concurrency, 0.005);
    }
}

static void hybrid_budgets_are_within_two_percent_of_the_logs(void **state)
{
    static const struct {
        const char *model;
        double tokens;
    } cases[] = {{"gemma-2-2b", 670160},
                 {"gemma-2-9b", 168880},
                 {"gemma-2-27b", 58672},
                 {"gemma-3-4b", 468144},
                 {"gemma-3-12b", 130304},
                 {"gemma-3-27b", 36560},
                 {"gpt-oss-20b -tp 2 --gpu-memory-utilization 0.9", 2591776},
                 {"gpt-oss-120b --gpu a100-80gb -tp 4 --gpu-memory-utilization 0.8", 2640144}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *options = text_format(*state,
                                          "--gpu h100-sxm --engine vllm-0.19 --max-model-len 8192 "
                                          "--gpu-memory-utilization 0.95 --model %s",
                                          cases[i].model);
        assert_near(figure_at(size_of(*state, options), "kv_tokens") / cases[i].tokens, 1, 0.02);
    }
}

static void a_block_grows_until_it_holds_one_state(void **state)
{
    assert_near(figure_at(size_of(*state, "--model qwen3-next-80b-a3b -tp 2"), "block_size"), 544,
                0);
    assert_near(figure_at(size_of(*state, "--model qwen3-next-80b-a3b -tp 4"), "block_size"), 272,
                0);
    /* Its config asks for a float32 state. The log has blocks of 784 and 33.04 requests. */
    const cJSON *size = size_of(*state, "--model qwen3.5-27b --kv-cache-memory-bytes 71.01GiB "
                                        "--max-model-len 32768 --engine vllm-0.19");
    assert_near(figure_at(size, "state_bytes_per_request"), 153.9e6, 0.05e6);
    assert_near(figure_at(size, "block_size"), 784, 0);
    assert_near(figure_at(size, "logged.max_concurrency"), 33.04, 0.1);
    assert_near(figure_at(size_of(*state, "--model qwen3.5-27b --mamba-ssm-cache-dtype bfloat16"),
                          "state_bytes_per_request"),
                78.4e6, 0.05e6);
}

static void each_vllm_version_has_its_own_default_for_states(void **state)
{
    static const char *const cases[][2] = {
        {"--model qwen3-next-80b-a3b", "align"},
        {"--model qwen3-next-80b-a3b --engine vllm-0.19", "none"},
        {"--model qwen3-next-80b-a3b --engine vllm-0.19 --enable-prefix-caching", "align"},
        {"--model qwen3-next-80b-a3b --mamba-cache-mode all", "align"},
        {"--model nemotron-h-56b --engine vllm-0.19 --enable-prefix-caching", "all"},
        {"--model nemotron-h-56b --no-enable-prefix-caching", "none"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(json_string_at(size_of(*state, cases[i][0]), "mamba_cache_mode", ""),
                            cases[i][1]);
    }
}

static void a_prefix_shorter_than_a_hybrids_block_never_hits(void **state)
{
    const cJSON *result =
        command_json(*state, "run --model qwen3.5-27b --gpu h200 --policy lru --trace %s",
                     shared_data(*state, "faults/short-shared-prefix.csv"));
    assert_near(figure_at(first_run(result), "prefix_hit_rate"), 0, 0);
}

static void sparse_attention_adds_an_indexers_key_and_frees_nothing(void **state)
{
    const cJSON *size = size_of(*state, "--model deepseek-v3.2 --gpu h200 -tp 8");
    assert_near(figure_at(size, "kv_bytes_per_token_per_gpu"), 61 * 1284, 0);
    assert_near(figure_at(size, "block_size"), 64, 0);
    assert_near(
        figure_at(size_of(*state, "--model deepseek-v3.2 --gpu h200 -tp 8 --kv-cache-dtype fp8"),
                  "kv_bytes_per_token_per_gpu"),
        61 * 788, 0);
    /* Its first three layers have an indexer, and then every fourth. */
    assert_near(figure_at(size_of(*state, "--model glm-5.2"), "kv_bytes_per_token"),
                78 * 1152 + 21 * 132, 0);
}

static void size_and_run_agree_that_gemma_starts_at_its_full_length(void **state)
{
#define GEMMA                                                                                      \
    "--model gemma-4-31b --quantization awq --gpu a100-80gb --gpu-memory-utilization 0.9 "         \
    "--max-model-len 262144"
    const cJSON *size = size_of(*state, GEMMA);
    assert_true(fits(size));
    assert_near(figure_at(size, "max_concurrency"), 2, 0);
    const cJSON *run = command_json(*state, "run " GEMMA LOAD);
    assert_near(figure_at(run, "setup.kv_blocks"), figure_at(size, "kv_blocks"), 0);
    assert_near(figure_at(run, "setup.kv_tokens"), figure_at(size, "kv_tokens"), 0);
}

/* Logged: 66.0 GiB of weights and 1.7 GiB of KV, with the sampler that V0 also had. */
static void mxfp4_experts_are_padded_as_they_load(void **state)
{
    const cJSON *size = size_of(
        *state,
        "--model gpt-oss-120b --gpu h100-sxm --gpu-memory-utilization 0.95 --engine vllm-v0 "
        "--max-num-seqs 1024 --enable-chunked-prefill --max-num-batched-tokens 8192");
    assert_near(figure_at(size, "weight_bytes") / GIB, 60.8, 0.1);
    assert_near(figure_at(size, "memory.weight_bytes") / GIB, 66.0, 0.2);
    assert_near(figure_at(size, "memory.kv_bytes") / GIB, 1.7, 0.15);
    assert_false(fits(size));
}

static void the_models_own_length_must_fit_unless_another_is_given(void **state)
{
#define SMALL "--model llama-3.1-8b --gpu rtx-4090"
    const cJSON *size = size_of(*state, SMALL);
    assert_false(fits(size));
    assert_contains(json_string_at(size, "refusal", ""), "131072");
    assert_contains(command_run(*state, "run " SMALL LOAD).err,
                    json_string_at(size, "refusal", "?"));
    const double longest = figure_at(size, "longest_model_len");
    assert_true(fits(size_of(*state, text_format(*state, SMALL " --max-model-len %.0f", longest))));
    assert_false(
        fits(size_of(*state, text_format(*state, SMALL " --max-model-len %.0f", longest + 1))));
    assert_true(fits(size_of(*state, SMALL " --context 16384")));
    const char *stored = temporary_file(*state, "size.json", json_print(*state, size, false));
    assert_false(fits(size_of(*state, stored)));
}

static void every_check_of_the_start_up_is_made(void **state)
{
    static const char *const cases[][2] = {
        {"--model llama-2-7b --gpu h200 --max-model-len 8192", "above the 4096 tokens"},
        {"--model llama-2-7b --gpu h200 --no-enable-chunked-prefill --max-num-batched-tokens 2048",
         "without chunked prefill"},
        {"--model qwen3.5-27b --gpu h200 --no-enable-chunked-prefill --max-model-len 8192",
         "needs chunked prefill"},
        {"--model qwen3.5-27b --gpu h200 --engine vllm-0.19 --enable-prefix-caching "
         "--max-num-batched-tokens 512",
         "784 tokens"},
        {"--model qwen3.5-27b --gpu h100-sxm --max-model-len 8192", "--max-num-seqs"},
        {"--model Qwen/Qwen3-235B-A22B-FP8 --gpu h200 -tp 8", "--enable-expert-parallel"},
        {"--model Qwen/Qwen3-Next-80B-A3B-Instruct-FP8 --gpu h200 -tp 8 -ep", "is 64 wide"},
        {"--model llama-3.1-8b --gpu h200 --gpu-memory-utilization 1", "than is free"},
        {"--model llama-3.1-8b --gpu h200 --kv-cache-memory-bytes 130GiB", "has room for"},
        {"--model gpt-oss-20b --gpu t4 -tp 2 --max-model-len 8192", "Ampere"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const cJSON *size = size_of(*state, cases[i][0]);
        assert_false(fits(size));
        assert_contains(json_string_at(size, "refusal", ""), cases[i][1]);
        assert_contains(command_run(*state, "run %s" LOAD, cases[i][0]).err,
                        "would refuse to start");
    }
    /* Its shared expert is not quantized, so it may be sliced anywhere. */
    assert_true(
        fits(size_of(*state, "--model stepfun-ai/Step-3.7-Flash-FP8 --gpu h200 -tp 8 -ep")));
}

/* Logged: 96.23 GiB of weights, and 133.02 GiB or 2,032,480 tokens of KV on each GPU. */
static void data_parallel_ranks_share_the_experts_and_repeat_the_rest(void **state)
{
    const cJSON *size =
        size_of(*state, "--model deepseek-v3 --gpu b300 -dp 8 --enable-expert-parallel");
    assert_near(figure_at(size, "gpus"), 8, 0);
    assert_near(figure_at(size, "memory.weight_bytes") / GIB / 96.23, 1, 0.01);
    assert_near(figure_at(size, "memory.kv_bytes") / GIB / 133.02, 1, 0.02);
    assert_near(figure_at(size, "kv_tokens") / 2032480, 1, 0.02);
    assert_near(figure_at(size_of(*state, "--model llama-3.1-8b --gpu h200 -dp 2"), "kv_blocks"),
                figure_at(size_of(*state, "--model llama-3.1-8b --gpu h200"), "kv_blocks"), 0);
}

static void context_parallelism_lengthens_blocks_and_keeps_their_number(void **state)
{
    const cJSON *plain = size_of(*state, "--model deepseek-v3 --gpu h200 -tp 8");
    const cJSON *spread = size_of(*state, "--model deepseek-v3 --gpu h200 -tp 8 -dcp 4");
    assert_near(figure_at(spread, "kv_blocks"), figure_at(plain, "kv_blocks"), 0);
    assert_near(figure_at(spread, "kv_tokens"), 4 * figure_at(plain, "kv_tokens"), 0);
}

/* Logged: 6.01 GiB of KV. */
static void a_mixed_precision_checkpoint_is_sized_by_each_modules_format(void **state)
{
    const char *options =
        text_format(*state, "--model %s --gpu rtx-5090 --max-num-seqs 1 --max-model-len 131072",
                    shared_data(*state, "configs/nvidia--Qwen3.6-35B-A3B-NVFP4"));
    assert_near(figure_at(size_of(*state, options), "memory.kv_bytes") / GIB / 6.01, 1, 0.03);
}

static void narrow_kv_types_count_their_scales(void **state)
{
    assert_near(
        figure_at(size_of(*state, "--model llama-3.1-8b --kv-cache-dtype int8_per_token_head"),
                  "kv_bytes_per_token"),
        32 * 8 * (256 + 2 * 4), 0);
    assert_near(figure_at(size_of(*state, "--model llama-3.1-8b --kv-cache-dtype nvfp4"),
                          "kv_bytes_per_token"),
                32 * 8 * (128 + 256.0 / 16), 0);
    assert_contains(
        command_run(*state, "size --model llama-3.1-8b --kv-cache-dtype nvfp4 --gpu h200").err,
        "needs Blackwell");
}

static void hub_names_find_models_and_their_quantized_variants(void **state)
{
    static const char *const cases[][2] = {
        {"kimi-k2", "kimi-k2"},
        {"Qwen/Qwen3-235B-A22B-FP8", "qwen3-235b-a22b-fp8"},
        {"Qwen/Qwen3-30B-A3B-Instruct-2507-FP8", "qwen3-30b-a3b-2507-fp8"},
        {"google/gemma-3-4b-it", "gemma-3-4b"},
        {"google/gemma-4-26B-A4B-it", "gemma-4-26b-a4b"},
        {"google/gemma-4-31B-it-qat-w4a16-ct", "gemma-4-31b-int4"},
        {"cyankiwi/gemma-4-31B-it-AWQ-4bit", "gemma-4-31b-awq"},
        {"amd/gpt-oss-120b-w-mxfp4-a-fp8", "gpt-oss-120b"},
        {"zai-org/GLM-4.7-FP8", "glm-4.6-fp8"},
        {"nvidia/DeepSeek-R1-0528-FP4", "deepseek-v3-nvfp4"},
        {"RedHatAI/Meta-Llama-3.1-8B-Instruct-quantized.w8a8", "llama-3.1-8b-int8"},
        {"nvidia/NVIDIA-Nemotron-3-Nano-30B-A3B-BF16", "nemotron-3-nano-30b-a3b"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(
            json_string_at(command_json(*state, "size --model %s", cases[i][0]), "model", ""),
            cases[i][1]);
    }
    assert_contains(command_run(*state, "size --model llama-3.1-8b-awq").out, "assumed");
    assert_string_equal(json_string_at(size_of(*state, "--model nvidia/Llama-3.3-70B-Instruct-FP8"),
                                       "kv_cache_dtype", ""),
                        "fp8");
    assert_near(figure_at(size_of(*state, "--model qwen3.5-27b --hf-overrides '{\"text_config\": "
                                          "{\"max_position_embeddings\": 1010000}}'"),
                          "config.max_model_len"),
                1010000, 0);
}

static void an_option_gets_past_every_refusal_of_a_config(void **state)
{
#define ODD "size --model llama-3.1-8b --hf-overrides "
#define FP8(keys) "\"quantization_config\": {\"quant_method\": \"fp8\", " keys "}"
    static const struct {
        const char *keys, *named, *option;
    } cases[] = {
        {"\"kv_latent_dim\": 64", "kv_latent_dim", NULL},
        {"\"num_memory_layers\": 4", "num_memory_layers", NULL},
        {"\"model_type\": \"rwkv7\"", "rwkv7", NULL},
        {"\"num_hidden_layers\": 2, \"layer_types\": [\"full_attention\", \"conv\"]", "conv", NULL},
        {"\"num_hidden_layers\": 2, \"attn_type_list\": [1, 0]", "attn_type_list", NULL},
        {"\"num_experts\": 4, \"num_experts_per_tok\": 2", "has experts", NULL},
        {"\"mamba_ssm_dtype\": \"int3\"", "int3", "--mamba-ssm-cache-dtype float32"},
        {FP8("\"kv_cache_quant_algo\": \"INT8\""), "INT8", "--kv-cache-dtype fp8"},
        {FP8("\"kv_cache_scheme\": {\"type\": \"int\", \"num_bits\": 2}"), "int2",
         "--kv-cache-dtype fp8"},
        {"\"quantization_config\": {\"quant_method\": \"aqlm\"}", "aqlm", "--quantization awq"},
        {FP8("\"keep_layers\": [0]"), "keep_layers", "--quantization fp8"},
        {FP8("\"ignore\": \"lm_head\""), "must be a list", "--quantization fp8"},
        {FP8("\"store_dtype\": \"fp6\""), "fp6", "--quantization fp8"},
        {FP8("\"sparsity_config\": {\"format\": \"sparse-24-bitmask\"}"), "sparsity_config",
         "--quantization fp8"},
        {"\"quantization_config\": {\"quant_algo\": \"MIXED_PRECISION\", \"quantized_layers\": "
         "{\"blocks.0.dense\": {\"quant_algo\": \"FP8\"}}}",
         "quantized_layers", "--quantization fp8"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        command_refused(*state, cases[i].named, ODD "'{%s}'", cases[i].keys);
        const Ran given = command_run(*state, ODD "'{%s}' --kv-blocks 9000", cases[i].keys);
        assert_int_equal(given.status, 0);
        assert_contains(given.err, cases[i].named);
        if (cases[i].option != NULL) {
            assert_string_equal(
                command_run(*state, ODD "'{%s}' %s", cases[i].keys, cases[i].option).err, "");
        }
    }
    assert_near(figure_at(command_json(*state, ODD "'{\"num_key_value_heads\": null}'"),
                          "kv_bytes_per_token"),
                4 * 131072, 0);
}

static void splits_that_vllm_refuses_are_refused_with_its_reason(void **state)
{
    static const char *const cases[][2] = {
        {"llama-3.1-8b --enable-expert-parallel", "needs a model with experts"},
        {"deepseek-v3 -tp 8 -dcp 3", "must divide --tensor-parallel-size"},
        {"llama-3.1-70b -tp 8 -dcp 2", "8 KV heads"},
        {"gpt-oss-120b -tp 16 -dcp 2", "sliding-window"},
        {"qwen3-next-80b-a3b -tp 4 -dcp 2 --engine vllm-0.19", "state layers"},
        {"qwen3-next-80b-a3b --disable-hybrid-kv-cache-manager", "state layers"},
        {"deepseek-v3.2 --block-size 16", "--block-size of 64"},
        {"llama-3.1-8b --kv-groups full,window", "\"window\" is not"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        command_refused(*state, cases[i][1], "size --model %s", cases[i][0]);
    }
}

/* On an H100: 512 + 1.5 x 8,192 + 128 + 2 x 256 + 8 x 58 MiB are left outside the share. */
static void sglang_and_tensorrt_llm_have_memory_rules_of_their_own(void **state)
{
    const cJSON *sglang = size_of(*state, "--model llama-3.1-8b --gpu h100-sxm --engine sglang");
    const double free_bytes =
        figure_at(sglang, "memory.total_bytes") - figure_at(sglang, "memory.runtime_bytes");
    assert_near(figure_at(sglang, "memory.kv_bytes"),
                0.829 * free_bytes - figure_at(sglang, "memory.weight_bytes"), 2);
    assert_near(figure_at(sglang, "kv_tokens"),
                floor(figure_at(sglang, "memory.kv_bytes") / 131072), 0);
    assert_true(
        fits(size_of(*state, "--model llama-3.1-8b --gpu l40s --engine sglang --kv-blocks 9000")));
    assert_near(
        figure_at(size_of(*state, "--model llama-3.1-8b --gpu b200 --engine sglang"), "block_size"),
        64, 0);

    const cJSON *windows = size_of(*state, "--model gpt-oss-120b --gpu h200 --engine sglang");
    assert_near(figure_at(windows, "block_bytes_per_gpu"), 1.8 * 36864, 1);
    const cJSON *states =
        size_of(*state, "--model qwen3-next-80b-a3b --gpu h200 -tp 2 --engine sglang");
    assert_near(figure_at(states, "memory.state_bytes") / figure_at(states, "memory.kv_bytes"), 0.9,
                0.005);

    const cJSON *trtllm = size_of(*state, "--model llama-3.1-8b --gpu h100-sxm --engine trtllm");
    assert_near(figure_at(trtllm, "memory.kv_bytes") / figure_at(trtllm, "memory.headroom_bytes"),
                9, 1e-6);
}

static void size_and_run_both_say_where_a_hybrid_is_modelled_roughly(void **state)
{
    static const char *const cases[][2] = {
        {"gpt-oss-120b --engine sglang --no-enable-prefix-caching", "taken never to fill"},
        {"gpt-oss-120b --engine trtllm", "taken to keep every token"},
        {"deepseek-v4-flash -tp 2 --engine trtllm", "taken never to fill"},
        {"qwen3.5-27b --engine trtllm --max-num-seqs 8 --enable-prefix-caching", "upper bound"},
        {"gemma-4-31b --engine vllm-0.19", "never runs"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_contains(command_run(*state, "size --gpu h200 --model %s", cases[i][0]).err,
                        cases[i][1]);
        assert_contains(command_run(*state, "run --gpu h200 --model %s" LOAD, cases[i][0]).err,
                        cases[i][1]);
    }
}

/* A decoding request keeps 512 blocks of full attention and 66 in each of six windows. The last to
 * start needs the 3,590 that vLLM's log charges to every one. */
static void windows_hold_more_requests_than_vllm_logs(void **state)
{
#define WINDOWS "--model gemma-3-27b --kv-blocks 15996 --context 8192 --max-num-batched-tokens 8192"
    assert_near(figure_at(size_of(*state, WINDOWS), "max_concurrency"),
                1 + floor((15996 - 3590) / (512 + 6 * 66.0)), 0);
    assert_contains(command_run(*state, "size " WINDOWS).out, "no limit");
    assert_contains(command_run(*state, "size " WINDOWS " --concurrency 9 --max-num-seqs 8").err,
                    "only 8 requests run at once");
}

static void the_fewest_gpus_span_nodes_only_if_they_must(void **state)
{
    const cJSON *size = size_of(*state, "--model llama-3.1-405b --gpu h100-sxm --engine sglang");
    assert_true(figure_at(size, "fewest_gpus.tensor_parallel_size") <= 8);
    assert_near(figure_at(size, "fewest_gpus_without_pipelining.tensor_parallel_size"), 16, 0);
}

/* Logged: "max_num_seqs (1024) exceeds available Mamba cache blocks (856)". */
static void only_graphs_of_current_vllm_need_a_state_for_every_sequence(void **state)
{
#define STATES "--model Qwen/Qwen3.6-27B-FP8 --gpu h100-sxm --gpu-memory-utilization 0.95"
    const cJSON *size = size_of(*state, STATES);
    assert_false(fits(size));
    assert_near(figure_at(size, "logged.num_gpu_blocks") / 856, 1, 0.02);
    assert_true(fits(size_of(*state, STATES " --enforce-eager")));
    assert_true(fits(size_of(*state, STATES " --engine vllm-0.19")));
}

static void size_warns_of_prompts_that_tensorrt_llm_would_reject(void **state)
{
#define UNCHUNKED "size --model llama-3.1-8b --gpu h200 --engine trtllm --context 32768"
    assert_contains(command_run(*state, UNCHUNKED).err, "rejects a prompt");
    assert_string_equal(command_run(*state, UNCHUNKED " --enable-chunked-prefill").err, "");
}

static void the_list_of_gpus_gives_fp4_rates_and_node_sizes(void **state)
{
    const cJSON *gpu = item_at(command_json(*state, "list gpus"), "gpus", 0);
    while (gpu != NULL && strcmp(json_string_at(gpu, "name", ""), "gb200") != 0) {
        gpu = gpu->next;
    }
    assert_near(figure_at(gpu, "fp4_flops"), 1e16, 0);
    assert_near(figure_at(gpu, "gpus_per_node"), 72, 0);
}

static void large_gpus_get_a_larger_budget_from_current_vllm(void **state)
{
    assert_near(figure_at(size_of(*state, "--model llama-3.1-8b --gpu b200"),
                          "config.max_num_batched_tokens"),
                16384, 0);
    assert_near(figure_at(size_of(*state, "--model llama-3.1-8b --gpu h200"),
                          "config.max_num_batched_tokens"),
                8192, 0);
}

static void all_advice_fits_and_can_be_run(void **state)
{
    static const char *const cases[][2] = {
        {"--model deepseek-v3 --gpu h200 -tp 8 --max-model-len 32768", "--concurrency 64"},
        {"--model kimi-k2 --gpu h100-sxm --max-model-len 8192", ""},
        {"--model qwen3.5-27b --gpu h100-sxm", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const cJSON *size = size_of(*state, text_format(*state, "%s %s", cases[i][0], cases[i][1]));
        size_t count = 0;
        char **remedies = text_split(*state, json_string_at(size, "remedies", ""), ',', &count);
        for (size_t k = 0; k < count; k++) {
            assert_contains(remedies[k], "--");
            const char *options =
                text_format(*state, "%s %s", cases[i][0], strstr(remedies[k], "--"));
            assert_true(fits(size_of(*state, text_format(*state, "%s %s", options, cases[i][1]))));
            assert_near(figure_at(first_run(command_json(*state, "run %s" LOAD, options)),
                                  "requests.completed"),
                        8, 0);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(groups_follow_the_order_and_counts_of_the_layers),
        ARENA_TEST(hybrid_pools_give_the_logged_tokens_and_concurrency),
        ARENA_TEST(hybrid_budgets_are_within_two_percent_of_the_logs),
        ARENA_TEST(a_block_grows_until_it_holds_one_state),
        ARENA_TEST(each_vllm_version_has_its_own_default_for_states),
        ARENA_TEST(a_prefix_shorter_than_a_hybrids_block_never_hits),
        ARENA_TEST(sparse_attention_adds_an_indexers_key_and_frees_nothing),
        ARENA_TEST(size_and_run_agree_that_gemma_starts_at_its_full_length),
        ARENA_TEST(mxfp4_experts_are_padded_as_they_load),
        ARENA_TEST(the_models_own_length_must_fit_unless_another_is_given),
        ARENA_TEST(every_check_of_the_start_up_is_made),
        ARENA_TEST(data_parallel_ranks_share_the_experts_and_repeat_the_rest),
        ARENA_TEST(context_parallelism_lengthens_blocks_and_keeps_their_number),
        ARENA_TEST(a_mixed_precision_checkpoint_is_sized_by_each_modules_format),
        ARENA_TEST(narrow_kv_types_count_their_scales),
        ARENA_TEST(hub_names_find_models_and_their_quantized_variants),
        ARENA_TEST(an_option_gets_past_every_refusal_of_a_config),
        ARENA_TEST(splits_that_vllm_refuses_are_refused_with_its_reason),
        ARENA_TEST(sglang_and_tensorrt_llm_have_memory_rules_of_their_own),
        ARENA_TEST(size_and_run_both_say_where_a_hybrid_is_modelled_roughly),
        ARENA_TEST(windows_hold_more_requests_than_vllm_logs),
        ARENA_TEST(the_fewest_gpus_span_nodes_only_if_they_must),
        ARENA_TEST(only_graphs_of_current_vllm_need_a_state_for_every_sequence),
        ARENA_TEST(size_warns_of_prompts_that_tensorrt_llm_would_reject),
        ARENA_TEST(the_list_of_gpus_gives_fp4_rates_and_node_sizes),
        ARENA_TEST(large_gpus_get_a_larger_budget_from_current_vllm),
        ARENA_TEST(all_advice_fits_and_can_be_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
