/* `kvsim size`, and the pool and step times that `run` takes from the hardware options. */
#include <stdlib.h>
#include <string.h>

#include "scenarios/parse/files.h"
#include "sim/base/numbers.h"
#include "tests/support/command.h"

#define LLAMA "--model llama-3.1-8b --gpu h100-sxm "
#define LOAD "--prompt-tokens 1000 --output-tokens 20 --clients 8 --count 16 --policy lru "

static double figure_from(Arena *arena, const char *path, const char *arguments)
{
    const cJSON *result = command_json(arena, "%s", arguments);
    const cJSON *run = first_run(result);
    return figure_at(run != NULL ? run : result, path);
}

static void with_no_gpu_it_gives_the_kv_bytes_alone(void **state)
{
    const cJSON *size =
        command_json(*state, "size --model llama-3.1-70b --context 32768 --concurrency 64");
    assert_near(figure_at(size, "kv_bytes_per_token"), 327680, 0);
    assert_near(figure_at(size, "kv_bytes"), 327680.0 * 32768 * 64, 0);
    assert_true(cJSON_IsNull(json_at(size, "kv_blocks")));
    assert_contains(command_run(*state, "size --model llama-3.1-70b --context 32768").out,
                    "10.7 GB");
}

static void a_config_is_read_from_its_folder(void **state)
{
    const char *path = temporary_file(
        *state, "config.json",
        "{\"model_type\": \"llama\", \"num_hidden_layers\": 80, \"hidden_size\": 8192, "
        "\"num_attention_heads\": 64, \"intermediate_size\": 28672, \"vocab_size\": 128256}");
    const cJSON *size =
        command_json(*state, "size --model %s --context 4096", path_folder(*state, path));
    assert_near(figure_at(size, "kv_bytes_per_token"), 2621440, 0);
    assert_near(figure_at(size, "kv_bytes"), 10.7e9, 0.05e9);
}

static void a_modelopt_checkpoint_is_quantized_by_the_file_beside_its_config(void **state)
{
    const char *folder = path_folder(*state, temporary_file(*state, "unused", ""));
    const Ran ran = command_shell(
        *state,
        "mkdir %s/fp8 && cp models/llms/llama-3.1-8b.json %s/fp8/config.json && cd %s/fp8 && "
        "echo '{\"quantization\": {\"quant_algo\": \"FP8\"}}' > hf_quant_config.json && "
        "\"$KVSIM\" size --model . --json; rm -r ../fp8",
        folder, folder, folder);
    /* A byte for each parameter, and one more for the two tables and the norms. */
    assert_near(figure_at(ran.json, "weight_bytes"), 8030261248.0 + 2 * 128256 * 4096 + 65 * 4096,
                0);
}

static void the_pools_add_up_to_the_gpu(void **state)
{
    const cJSON *size =
        command_json(*state, "size " LLAMA "--max-loras 4 --draft-model llama-3.2-1b");
    const cJSON *memory = json_at(size, "memory");
    const cJSON *pool = NULL;
    double bytes = 0;
    cJSON_ArrayForEach (pool, memory) {
        assert_true(pool->valuedouble > 0);
        bytes += pool->valuedouble;
    }
    assert_near(bytes, 2 * figure_at(memory, "total_bytes"), 0);
    assert_near(figure_at(size, "kv_bytes_per_token_per_gpu"), 131072 + 32768, 0);
}

/* vLLM 0.19 logged these. Utilization x memory - weights would give the RTX 4090 over 3,100. */
static void pools_match_what_vllm_logged(void **state)
{
#define LOGGED                                                                                     \
    "size --engine vllm-0.19 --gpu-memory-utilization 0.95 --gpu h100-sxm --max-model-len 8192 "
    assert_near(figure_from(*state, "kv_blocks", LOGGED "--model llama-3.1-8b") / 29751, 1, 0.005);
    assert_near(figure_from(*state, "kv_blocks", LOGGED "--model llama-3.1-8b --pp 4") / 141079, 1,
                0.005);
    assert_near(figure_from(*state, "kv_blocks", LOGGED "--model qwen3-30b-a3b") / 10518, 1, 0.01);
    assert_near(
        figure_from(*state, "kv_blocks", LOGGED "--model llama-3.3-70b --tp 2 --quantization fp8") /
            15269,
        1, 0.005);
    assert_near(
        figure_from(
            *state, "kv_blocks",
            "size --engine vllm-0.19 --gpu rtx-4090 --model llama-3.1-8b --max-model-len 32768") /
            2588,
        1, 0.05);
}

static void the_activation_reserve_moves_with_the_batch_limits(void **state)
{
    const double usual = figure_from(*state, "memory.activation_bytes", "size " LLAMA);
    assert_true(figure_from(*state, "memory.activation_bytes",
                            "size " LLAMA "--max-num-seqs 2048") > 1.5 * usual);
    assert_true(figure_from(*state, "memory.activation_bytes",
                            "size " LLAMA "--max-num-batched-tokens 65536") > 2 * usual);
}

static void run_and_size_agree_on_the_pool(void **state)
{
    assert_near(figure_from(*state, "kv_blocks", "run " LLAMA LOAD),
                figure_from(*state, "kv_blocks", "size " LLAMA), 0);
    assert_near(figure_from(*state, "kv_blocks", "run " LLAMA LOAD "--kv-cache-memory-bytes 2GiB"),
                1023, 0);
    assert_near(figure_from(*state, "kv_blocks", "run " LLAMA LOAD "--num-gpu-blocks-override 700"),
                699, 0);
}

static void every_remedy_for_a_model_that_does_not_fit_works(void **state)
{
    const Ran ran =
        command_run(*state, "size --model llama-3.1-70b --gpu h100-sxm --context 8192 --json");
    assert_int_equal(ran.status, 1);
    assert_in_range(json_number_at(ran.json, "shortfall_bytes", 0) / (1 << 30), 131 - 73, 131 - 60);
    assert_near(figure_at(ran.json, "fewest_gpus.gpus"), 2, 0);
    size_t count = 0;
    char **remedies = text_split(*state, json_string_at(ran.json, "remedies", ""), ',', &count);
    assert_int_equal(count, 3);
    for (size_t i = 0; i < count; i++) {
        const cJSON *size =
            command_json(*state, "size --model llama-3.1-70b --context 8192 %s %s",
                         strstr(remedies[i], "--gpu ") != NULL ? "" : "--gpu h100-sxm",
                         strstr(remedies[i], "--"));
        assert_true(cJSON_IsTrue(json_at(size, "fits")));
    }
    command_refused(*state, "GiB short", "run --model llama-3.1-70b --gpu h100-sxm " LOAD);
}

static void fp8_is_not_recommended_without_fp8_units(void **state)
{
#define TIGHT "size --model llama-3.1-8b --concurrency 70 "
    assert_contains(command_run(*state, TIGHT "--gpu h100-sxm").out, "--kv-cache-dtype fp8");
    assert_null(strstr(command_run(*state, TIGHT "--gpu a100-80gb").out, "fp8"));
    assert_contains(command_run(*state, TIGHT "--gpu a100-80gb --kv-cache-dtype fp8").err,
                    "no FP8 units");
}

static void only_an_explicit_max_model_len_must_fit_the_pool(void **state)
{
    command_refused(*state, "holds one of 23648 tokens",
                    "run " LLAMA LOAD "--kv-blocks 1478 --max-model-len 29000");
    assert_int_equal(
        command_run(*state, "size " LLAMA "--kv-blocks 1478 --max-model-len 29000").status, 1);
    assert_near(figure_from(*state, "requests.completed", "run " LLAMA LOAD "--kv-blocks 1478"), 16,
                0);
    const cJSON *fitted =
        command_json(*state, "run " LLAMA LOAD "--kv-blocks 1478 --max-model-len -1");
    assert_near(figure_at(fitted, "setup.max_model_len"), 1478 * 16, 0);
}

static void timing_options_move_the_step_times(void **state)
{
    const double plain_s = figure_from(*state, "latency_s.mean", "run " LLAMA LOAD);
    assert_near(figure_from(*state, "latency_s.mean", "run " LLAMA LOAD "--step-time-scale 2") /
                    plain_s,
                2, 1e-3);
    assert_true(figure_from(*state, "latency_s.mean", "run " LLAMA LOAD "--tile-overlap 0.5") <
                plain_s);
    assert_true(figure_from(*state, "latency_s.mean", "run " LLAMA LOAD "--quantization fp8") <
                plain_s);
    assert_true(figure_from(*state, "latency_s.mean", "run " LLAMA LOAD "--kv-cache-dtype fp8") <
                plain_s);
    assert_contains(command_run(*state, "run " LLAMA LOAD).out,
                    "a datasheet estimate; of measured deployments");
}

static void impossible_hardware_is_refused_plainly(void **state)
{
    command_refused(*state, "must divide the 32 attention heads", "size " LLAMA "--tp 3");
    command_refused(*state, "no bfloat16", "size --model qwen2.5-0.5b --gpu t4 --dtype bfloat16");
    command_refused(*state, "did you mean llama-3.1-8b", "size --model lama-3.1-8b");
    command_refused(*state, "did you mean a100-", "size --model llama-3.1-8b --gpu A100");
    command_refused(*state, "needs --model",
                    "run --kv-blocks 9 --step-time 1 --quantization fp8 " LOAD);
    command_refused(*state, "unknown key \"memory_gb\"", "size --model llama-3.1-8b --gpu %s",
                    temporary_file(*state, "gpu.json", "{\"memory_gb\": 48}"));
}

/* Columns: file, layers, full, sliding, window, KV bytes, two more, parameters. */
static void real_configs_match_their_known_sizes_and_the_catalogue(void **state)
{
    Arena *arena = *state;
    size_t count = 0;
    char **lines = text_split(
        arena, read_whole_file(arena, shared_data(arena, "models/expected.csv")), '\n', &count);
    assert_true(count > 18);
    for (size_t i = 1; i < count && lines[i][0] != '\0'; i++) {
        char **cells = text_split(arena, lines[i], ',', &(size_t){0});
        const cJSON *real =
            command_json(arena, "size --model %s",
                         shared_data(arena, text_format(arena, "models/%s", cells[0])));
        const cJSON *listed =
            command_json(arena, "size --model %s", json_string_at(real, "model", ""));
        assert_near(figure_at(real, "kv_bytes_per_token"), strtod(cells[5], NULL), 0);
        if (cells[8][0] != '\0') {
            assert_near(figure_at(real, "parameters") / strtod(cells[8], NULL), 1, 1e-5);
        }
        static const char *const keys[] = {"weight_bytes", "kv_bytes_within_windows",
                                           "state_bytes"};
        for (size_t k = 0; k < COUNT_OF(keys); k++) {
            assert_near(figure_at(listed, keys[k]), figure_at(real, keys[k]), 0);
        }
    }
}

static void a_checkpoint_gets_the_kv_type_that_it_asks_for(void **state)
{
    const char *config = temporary_file(
        *state, "kv.json",
        "{\"model_type\": \"llama\", \"num_hidden_layers\": 2, \"hidden_size\": 64, "
        "\"num_attention_heads\": 4, \"intermediate_size\": 128, \"vocab_size\": 100, "
        "\"quantization_config\": {\"quant_algo\": \"FP8\", \"kv_cache_quant_algo\": \"FP8\"}}");
    assert_near(figure_at(command_json(*state, "size --model %s", config), "kv_bytes_per_token"),
                2 * 2 * 64, 0);
    assert_near(figure_at(command_json(*state, "size --model %s --kv-cache-dtype bfloat16", config),
                          "kv_bytes_per_token"),
                2 * 2 * 64 * 2, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(with_no_gpu_it_gives_the_kv_bytes_alone),
        ARENA_TEST(a_config_is_read_from_its_folder),
        ARENA_TEST(a_modelopt_checkpoint_is_quantized_by_the_file_beside_its_config),
        ARENA_TEST(the_pools_add_up_to_the_gpu),
        ARENA_TEST(pools_match_what_vllm_logged),
        ARENA_TEST(the_activation_reserve_moves_with_the_batch_limits),
        ARENA_TEST(run_and_size_agree_on_the_pool),
        ARENA_TEST(every_remedy_for_a_model_that_does_not_fit_works),
        ARENA_TEST(fp8_is_not_recommended_without_fp8_units),
        ARENA_TEST(only_an_explicit_max_model_len_must_fit_the_pool),
        ARENA_TEST(timing_options_move_the_step_times),
        ARENA_TEST(impossible_hardware_is_refused_plainly),
        ARENA_TEST(real_configs_match_their_known_sizes_and_the_catalogue),
        ARENA_TEST(a_checkpoint_gets_the_kv_type_that_it_asks_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
