/* Launch lines of vLLM and SGLang, read as options and written from plans. */
#include <string.h>

#include "scenarios/launch/launch.h"
#include "scenarios/launch/write.h"
#include "sim/base/text.h"
#include "tests/support/testing.h"

typedef struct {
    Scenario *scenario;
    Notes notes;
    bool is_read;
    KvsimError error;
} Pasted;

static Scenario *scenario_of(Arena *arena, const char *keys)
{
    const char *text = with_quotes(arena, text_format(arena, "{%s}", keys));
    Scenario *scenario = scenario_create(arena, "replay");
    cJSON *object = NULL;
    KvsimError error;
    assert_ok(json_parse(arena, "keys", text, strlen(text), &object, &error) &&
                  scenario_load_json(scenario, object, NULL, &error),
              &error);
    return scenario;
}

static Pasted paste_over(Arena *arena, const char *keys, const char *line)
{
    Pasted pasted = {.scenario = scenario_of(arena, keys), .notes = {.arena = arena}};
    pasted.is_read = (strstr(line, "sglang") != NULL ? sglang_args_apply : vllm_args_apply)(
        arena, pasted.scenario, line, LINE_WINS, &pasted.notes, &pasted.error);
    return pasted;
}

static cJSON *echo_of(Arena *arena, const Scenario *scenario)
{
    cJSON *echo = json_object(arena);
    scenario_echo(arena, scenario, echo);
    return echo;
}

/* The line sets those keys and no others, and nothing that matters is left out. */
static void assert_means(Arena *arena, const char *before, const char *line, const char *keys)
{
    Pasted pasted = paste_over(arena, before, line);
    assert_ok(pasted.is_read, &pasted.error);
    const cJSON *wanted = echo_of(arena, scenario_of(arena, keys));
    const cJSON *found = echo_of(arena, pasted.scenario);
    for (const cJSON *item = wanted->child; item != NULL; item = item->next) {
        if (!cJSON_Compare(item, json_at(found, item->string), true)) {
            fail_msg("%s\n%s is %s", line, item->string,
                     json_print(arena, json_at(found, item->string), false));
        }
    }
    if (pasted.notes.warnings.count > 0) {
        fail_msg("%s\n%s", line, pasted.notes.warnings.items[0]);
    }
}

static void assert_each_means(Arena *arena, const char *const (*cases)[2], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        assert_means(arena, "", cases[i][0], cases[i][1]);
    }
}

static void a_flag_is_read_under_any_spelling_that_vllm_takes(void **state)
{
    static const char *const cases[][2] = {
        {"--tensor-parallel 4 --max-num-seq 8", "'tensor_parallel_size': 4, 'max_num_seqs': 8"},
        {"--tensor_par=2 --gpu-mem 0.8 --max-model 32K",
         "'tensor_parallel_size': 2, 'gpu_memory_utilization': 0.8, 'max_model_len': 32768"},
        {"--no-enable-prefix --kv-cache-memory 1G",
         "'enable_prefix_caching': false, 'kv_cache_memory_bytes': '1GiB'"},
        {"-tp=2 -dp 4 -pp 2 -dcp 2 -ep m",
         "'tensor_parallel_size': 2, 'data_parallel_size': 4, 'pipeline_parallel_size': 2, "
         "'decode_context_parallel_size': 2, 'enable_expert_parallel': true, 'model': 'm'"},
        {"--async m -q None --block-size 8 --block 32",
         "'async_scheduling': true, 'model': 'm', 'block_size': 32"},
        {"--enable-lora --max-lora-r 64", "'max_loras': 1, 'max_lora_rank': 64"},
        {"--hf-overrides '{\"a\": {\"b\": 1}}' --hf-overrides.a.c_d 2 --rope-scaling '{\"e\": 3}'",
         "'hf_overrides': {'a': {'b': 1, 'c_d': 2}, 'rope_scaling': {'e': 3}}"},
        {"-dp 8 --api-server-count 2",
         "'data_parallel_size': 8, 'router': 'data-parallel:front_ends=2'"},
        {"-dp 8 -asc 2 --data-parallel-hybrid-lb", "'data_parallel_size': 8"},
        {"--limit-mm-per-prompt '{\"image\": 0}' --limit-mm-per-prompt.video 0",
         "'language_model_only': true"},
        {"--limit-mm-per-prompt '{\"image\": 0, \"video\": 1}'", ""},
        {"--override-generation-config '{\"max_new_tokens\": 512, \"top_p\": 1}'",
         "'max_tokens': 512"},
        {"-O3 -cc.cudagraph_mode=NONE --attention-backend FLASHINFER", "'enforce_eager': true"},
        {"-O0", "'enforce_eager': true"},
        {"-O 0 -cc.cudagraph_mode FULL", ""},
        {"--cudagraph-capture-sizes 8 64 16", "'max_cudagraph_capture_size': 64"},
        {"-cc '{\"cudagraph_capture_sizes\": [128, 1]}'", "'max_cudagraph_capture_size': 128"},
        {"-cc.max_cudagraph_capture_size=2048", "'max_cudagraph_capture_size': 2048"},
    };
    assert_each_means(*state, cases, COUNT_OF(cases));
}

static void a_speculative_config_gives_the_drafter_and_its_length(void **state)
{
    static const char *const cases[][2] = {
        {"--speculative-config '{\"method\": \"mtp\"}'", "'num_speculative_tokens': 'auto'"},
        {"-sc.method qwen3_next_mtp -sc.num_speculative_tokens 2", "'num_speculative_tokens': 2"},
        {"--speculative-config '{\"model\": \"llama-3.2-1b\", \"num_speculative_tokens\": 5}'",
         "'num_speculative_tokens': 5, 'draft_model': 'llama-3.2-1b'"},
        {"-sc.method mtp -sc.num_speculative_tokens 2 -sc.synthetic_acceptance_length 1.75",
         "'num_speculative_tokens': 2, 'acceptance_rate': 0.5"},
        {"--spec-model org/EAGLE3-head --spec-tokens 3", "'num_speculative_tokens': 3"},
        {"--speculative-model '[ngram]' --num-speculative-tokens 4",
         "'num_speculative_tokens': 4, 'num_lookahead_slots': 0"},
    };
    assert_each_means(*state, cases, COUNT_OF(cases));

    Pasted mtp =
        paste_over(*state, "'gpu': 'h200'", "deepseek-v3 -tp 8 -sc '{\"method\":\"mtp\"}'");
    Plan plan;
    assert_ok(plan_configure(*state, mtp.scenario, &plan, &mtp.error), &mtp.error);
    assert_int_equal(plan.config.engine.num_speculative_tokens, 1); /* num_nextn_predict_layers */
    mtp = paste_over(*state, "'gpu': 'h200'", "llama-3.1-8b -sc.method mtp");
    assert_false(plan_configure(*state, mtp.scenario, &plan, &mtp.error));
    assert_contains(mtp.error.message, "no multi-token prediction layers");
}

static void offloading_becomes_a_tier_of_host_memory(void **state)
{
    static const char *const cases[][2] = {
        {"--kv-offloading-size 12", "'tier': 'dram:12884901888B'"},
        {"--kv-transfer-config '{\"kv_connector\": \"OffloadingConnector\", \"kv_role\": "
         "\"kv_both\", \"kv_connector_extra_config\": {\"cpu_bytes_to_use\": 5e9}}'",
         "'tier': 'dram:5000000000B'"},
        {"-tp 2 --kv-transfer-config.kv_connector SimpleCPUOffloadConnector "
         "--kv-transfer-config.kv_connector_extra_config.cpu_bytes_to_use_per_rank 3g",
         "'tensor_parallel_size': 2, 'tier': 'dram:6000000000B'"},
        {"LMCACHE_MAX_LOCAL_CPU_SIZE=1 vllm serve m -tp 4 "
         "--kv-transfer-config '{\"kv_connector\": \"LMCacheConnectorV1\"}'",
         "'model': 'm', 'tensor_parallel_size': 4, 'tier': 'dram:4294967296B'"},
    };
    assert_each_means(*state, cases, COUNT_OF(cases));
    assert_means(*state, "'engine': 'vllm-0.19'", "--kv-offloading-size 1",
                 "'engine': 'vllm-0.19', 'tier': 'dram:1073741824B', "
                 "'disable_hybrid_kv_cache_manager': true");
}

static void a_line_is_found_in_its_script(void **state)
{
    static const char *const lines[] = {
        "export TP=2 && cd /x; vllm serve m -tp $TP --port ${PORT:-80} >log 2>&1 &\ncurl -s x",
        "vllm serve m \\  \r\n --master-addr <head_ip> -tp ${TP:-2} # -tp 4",
        "vllm serve\n  m\n  --tensor-parallel-size\n  2\nvllm bench serve --model other",
        "vllm serve m --port 80\u00a0\u2013tensor-parallel-size\u00a02",
        "docker run --gpus all -e A=b vllm/vllm-openai:v0.20 --model m -tp 2",
        "docker run --entrypoint bash image -c 'vllm serve m -tp 2'",
        "vllm serve m -tp 2 --nnodes 2\nvllm serve m -tp 2 --nnodes 2 --node-rank 1 --headless",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        assert_means(*state, "", lines[i], "'model': 'm', 'tensor_parallel_size': 2");
    }
    assert_means(*state, "", "VLLM_USE_V1=0 vllm serve m", "'model': 'm', 'engine': 'vllm-v0'");
}

#define NIXL(role)                                                                                 \
    " --kv-transfer-config '{\"kv_connector\":\"NixlConnector\",\"kv_role\":\"" role "\"}'"

static void prefill_lines_become_the_prefillers_options(void **state)
{
    assert_means(
        *state, "",
        "vllm serve m --port 1 -tp 2" NIXL(
            "kv_producer") " &\n"
                           "vllm serve m --port 2 -tp 2" NIXL(
                               "kv_producer") " &\n"
                                              "vllm serve m --port 3 -tp 4 --max-num-seqs 9" NIXL(
                                                  "kv_consumer"),
        "'model': 'm', 'tensor_parallel_size': 4, 'max_num_seqs': 9, 'prefill_replicas': 2,"
        "'prefill': {'tensor_parallel_size': 2, 'max_num_seqs': null}");
}

static void a_config_file_yields_to_the_line(void **state)
{
    Arena *arena = *state;
    const char *line = text_format(
        arena, "vllm serve --max-num-seqs 8 --config %s",
        temporary_file(
            arena, "serve.yaml",
            "model: m\nmax_num_seqs: 64\ntensor-parallel-size: 2\nasync-scheduling: true\n"
            "enable-prefix-caching: false\nserved-model-name: [a, b]\n"
            "speculative-config:\n  method: mtp\n  num_speculative_tokens: 2\n"));
    assert_means(arena, "", line,
                 "'model': 'm', 'max_num_seqs': 8, 'tensor_parallel_size': 2, 'async_scheduling': "
                 "true, 'enable_prefix_caching': false, 'num_speculative_tokens': 2");
    const Pasted old = paste_over(arena, "'engine': 'vllm-0.19'", line);
    assert_false(scenario_has(old.scenario, "enable-prefix-caching"));
    assert_contains(old.notes.warnings.items[0], "enable-prefix-caching: false");
}

#define SGLANG "python -m sglang.launch_server --model-path m "
#define ON_SGLANG "'engine': 'sglang', 'model': 'm', "

static void sglang_flags_take_the_meanings_of_vllm(void **state)
{
    static const char *const cases[][2] = {
        {SGLANG "--tp 16 --dp 8 --enable-dp-attention --ep-size 16 --chunked-prefill-size 8192 "
                "--max-running-requests 256",
         ON_SGLANG "'tensor_parallel_size': 2, 'data_parallel_size': 8, 'data_parallel_lockstep': "
                   "true, 'enable_expert_parallel': true, 'max_num_batched_tokens': 1024, "
                   "'max_num_seqs': 32"},
        {SGLANG "--tp-size 2 --dp-size 3 --mem-frac 0.8 --context-length 4096",
         ON_SGLANG "'tensor_parallel_size': 2, 'replicas': 3, 'gpu_memory_utilization': 0.8, "
                   "'max_model_len': 4096"},
        {SGLANG "--disable-radix-cache --disable-overlap-schedule --chunked-prefill-size -1",
         ON_SGLANG "'enable_prefix_caching': false, 'async_scheduling': false, "
                   "'enable_chunked_prefill': false"},
        {SGLANG "--page-size 64 --max-total-tokens 1000 --schedule-policy lpm", ON_SGLANG
         "'block_size': 64, 'max_total_tokens': 1000, 'policy': 'lru:order=longest-prefix'"},
        {SGLANG "--attention-backend cutlass_mla --page-size 16", ON_SGLANG "'block_size': 128"},
        {SGLANG "--attention-backend trtllm_mla --page-size 32", ON_SGLANG "'block_size': 32"},
        {SGLANG "--load-balance-method total_requests", ON_SGLANG "'router': 'least-loaded'"},
        {"python -m sglang_router.launch_server --model-path m --dp-size 4",
         ON_SGLANG "'replicas': 4, 'router': 'prefix-aware'"},
        {"python -m sglang_router.launch_server --model-path m --router-policy power_of_two",
         ON_SGLANG "'router': 'power-of-two'"},
        {SGLANG
         "--enable-hierarchical-cache --hicache-write-policy write_back --kv-cache-dtype bf16",
         ON_SGLANG "'tier': 'dram:2x:write=back', 'kv_cache_dtype': 'bfloat16'"},
        {SGLANG
         "--speculative-algorithm EAGLE --speculative-num-steps 2 --speculative-eagle-topk 1",
         ON_SGLANG "'num_speculative_tokens': 2"},
    };
    assert_each_means(*state, cases, COUNT_OF(cases));
}

static void flags_that_are_left_out_are_named_without_their_values(void **state)
{
    const Pasted pasted =
        paste_over(*state, "",
                   "vllm serve m --api-key hunter2 --served-model-name a b --seed 7 "
                   "--moe-backend triton --cpu-offload-gb 9 --brand-new 1");
    assert_int_equal(scenario_integer(pasted.scenario, "seed"), 0);
    assert_contains(pasted.notes.notes.items[0], ": --api-key, --served-model-name, --seed.");
    assert_contains(pasted.notes.notes.items[1], "can tell: --moe-backend.");
    assert_contains(pasted.notes.warnings.items[0], "not modelled: --cpu-offload-gb.");
    assert_contains(pasted.notes.warnings.items[1], "may matter: --brand-new.");

    const Pasted stray = paste_over(*state, "", "vllm serve m --port 1 $EXTRA_ARGS hunter2");
    assert_int_equal(stray.notes.warnings.count, 1);
    assert_contains(stray.notes.warnings.items[0], "after --port belongs to no flag");
}

static void a_bad_line_is_refused(void **state)
{
    static const char *const cases[][2] = {
        {"vllm serve 'm", "quote is never closed"},
        {"trtllm-serve m --tp_size 2", "another engine than vLLM"},
        {"pip install sglang; vllm serve m", "another engine than SGLang"},
        {"--block-size many", "--block-size: 'many'"},
        {"vllm serve m -tp $TP", "'$TP', a variable that the script does not set"},
        {"-sc.method mtp -sc.num_speculative_tokens 1 -sc.synthetic_acceptance_length 3",
         "from 1 to"},
        {"--speculative-config {", "not valid JSON"},
        {"--speculative-config 3", "must be a JSON object"},
        {"--max-num 8", "could be --max-num-seqs or --max-num-batched-tokens"},
        {"--config /no/such.yaml", "/no/such.yaml"},
        {"vllm serve m -tp 2\nvllm serve m -tp 4", "servers that differ"},
        {"vllm serve a" NIXL("kv_producer") "\nvllm serve b" NIXL("kv_consumer"),
         "--model is the same"},
        {"A=12345678 A=$A$A$A$A$A$A$A$A A=$A$A$A$A$A$A$A$A A=$A$A$A$A$A$A$A$A A=$A$A$A$A$A$A$A$A "
         "A=$A$A$A$A$A$A$A$A",
         "bytes long"},
        {SGLANG "--tp 8 --dp 3 --enable-dp-attention", "must divide it"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const Pasted pasted = paste_over(*state, "", cases[i][0]);
        assert_false(pasted.is_read);
        assert_contains(pasted.error.message, cases[i][1]);
    }
}

static void another_kind_of_deployment_is_refused_unless_a_server_ran_it(void **state)
{
    static const char *const lines[] = {
        "--kv-transfer-config.kv_connector NixlPushConnector",
        "--kv-transfer-config '{\"kv_connector\": \"NixlConnector\", "
        "\"kv_connector_extra_config\": {\"bidirectional_kv_xfer\": true}}'",
        "-pcp 2",
        SGLANG "--schedule-policy dfs-weight",
        SGLANG "--radix-eviction-policy priority",
        SGLANG "--enable-priority-scheduling",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        Pasted pasted = paste_over(*state, "", lines[i]);
        assert_false(pasted.is_read);
        assert_contains(pasted.error.message, "which is not modelled");
        assert_ok(
            (strstr(lines[i], "sglang") != NULL ? sglang_args_apply : vllm_args_apply)(
                *state, pasted.scenario, lines[i], LINE_OBSERVED, &pasted.notes, &pasted.error),
            &pasted.error);
        assert_contains(pasted.notes.warnings.items[0], "which is not modelled");
    }
    assert_means(*state, "", "-pcp 1", "");
}

static void a_connector_that_copies_in_another_way_is_warned_of(void **state)
{
    const Pasted pasted = paste_over(*state, "",
                                     "--kv-transfer-config.kv_connector P2pNcclConnector "
                                     "--kv-transfer-config.kv_buffer_device cpu");
    assert_contains(pasted.notes.warnings.items[0], "by NixlConnector's rules");
    assert_contains(pasted.notes.warnings.items[1], "through host memory");
}

static void dynamos_workers_name_their_roles(void **state)
{
    assert_means(*state, "",
                 "python -m dynamo.vllm --model m -tp 2 --disaggregation-mode decode &\n"
                 "python -m dynamo.vllm --model m --is-prefill-worker" NIXL("kv_both"),
                 "'model': 'm', 'tensor_parallel_size': 2, 'prefill_replicas': 1, "
                 "'prefill': {'tensor_parallel_size': 1}");
}

static void assert_same_group(const ReplicaGroup *one, const ReplicaGroup *other)
{
    const KvsimConfig *a = one->config;
    const KvsimConfig *b = other->config;
    assert_memory_equal(&a->engine, &b->engine, sizeof a->engine); /* NOLINT: both start zeroed */
    assert_memory_equal(&a->step, &b->step, sizeof a->step);
    assert_int_equal(group_gpus(one), group_gpus(other));
    assert_int_equal(group_ranks(one), group_ranks(other));
    assert_int_equal(a->scheduler, b->scheduler);
    assert_int_equal(a->kv_group_count, b->kv_group_count);
    assert_int_equal(a->tier_count, b->tier_count);
    assert_near(a->tiers[0].capacity_bytes, b->tiers[0].capacity_bytes, 1);
    assert_near(a->sglang.schedule_conservativeness, b->sglang.schedule_conservativeness, 0);
}

static void a_written_line_reads_back_as_the_same_deployment(void **state)
{
    /* What a line cannot say, and what it must. */
    static const char *const cases[][2] = {
        {"'gpu': 'h100-sxm'", "'model': 'llama-3.1-8b'"},
        {"'gpu': 'h100-sxm', 'replicas': 3",
         "'model': 'llama-3.1-70b', 'tensor_parallel_size': 2, 'pipeline_parallel_size': 2, "
         "'quantization': 'fp8', 'kv_cache_dtype': 'fp8', 'max_model_len': 'auto', "
         "'enable_prefix_caching': false, 'tier': 'dram:100GB', 'max_loras': 2"},
        {"'gpu': 'l40s'",
         "'model': 'llama-3.1-8b', 'engine': 'vllm-v0', 'max_model_len': 4096, "
         "'kv_blocks': 999, 'preemption_mode': 'swap', 'swap_space': 16, 'watermark': 0"},
        {"'gpu': 'h200'", "'model': 'deepseek-v3', 'data_parallel_size': 8, "
                          "'enable_expert_parallel': true, 'num_speculative_tokens': 2"},
        {"'gpu': 'h200', 'engine': 'vllm-0.19'", "'model': 'gpt-oss-120b', 'tier': 'dram:64GiB'"},
        {"'gpu': 'h200', 'replicas': 2, 'prefill_replicas': 3",
         "'model': 'llama-3.1-70b', 'tensor_parallel_size': 4, 'tier': 'dram:1TB', "
         "'prefill': {'tensor_parallel_size': 2, 'max_num_seqs': 16, 'tier': []}"},
        {"'gpu': 'h200'",
         "'engine': 'sglang', 'model': 'deepseek-v3', 'data_parallel_size': 8, "
         "'enable_expert_parallel': true, 'schedule_conservativeness': 2, 'tier': 'dram:3x'"},
        {"'gpu': 'h100-sxm'",
         "'engine': 'sglang', 'model': 'llama-3.1-8b', 'prefill_replicas': 1, "
         "'async_scheduling': false, 'block_size': 16, 'prefill': {'kv_blocks': 9999}"},
    };
    Arena *arena = *state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Plan written;
        Plan read;
        KvsimError error;
        const char *keys = text_format(arena, "%s, %s", cases[i][0], cases[i][1]);
        assert_ok(plan_configure(arena, scenario_of(arena, keys), &written, &error), &error);
        const char *lines = launch_lines(arena, &written);
        print_message("%s\n", lines);
        Pasted pasted = paste_over(arena, cases[i][0], lines);
        assert_ok(pasted.is_read && plan_configure(arena, pasted.scenario, &read, &pasted.error),
                  &pasted.error);
        assert_int_equal(pasted.notes.warnings.count, 0);
        assert_int_equal(plan_group_count(&read), plan_group_count(&written));
        for (size_t k = 0; k < plan_group_count(&read); k++) {
            const ReplicaGroup one = plan_group(&written, k);
            const ReplicaGroup other = plan_group(&read, k);
            assert_same_group(&one, &other);
        }
    }
}

static void a_quoted_word_stays_one_word(void **state)
{
    static const char hostile[] = "a b'; $(rm x) `y` \"${Z:-1}\" \\\n#|>";
    ShellScript script;
    KvsimError error;
    assert_ok(shell_script_split(*state, shell_quoted(*state, hostile), &script, &error), &error);
    assert_int_equal(script.commands.count, 1);
    assert_int_equal(script.commands.items[0].words.count, 1);
    assert_string_equal(script.commands.items[0].words.items[0], hostile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_flag_is_read_under_any_spelling_that_vllm_takes),
        ARENA_TEST(a_speculative_config_gives_the_drafter_and_its_length),
        ARENA_TEST(offloading_becomes_a_tier_of_host_memory),
        ARENA_TEST(a_line_is_found_in_its_script),
        ARENA_TEST(prefill_lines_become_the_prefillers_options),
        ARENA_TEST(a_config_file_yields_to_the_line),
        ARENA_TEST(sglang_flags_take_the_meanings_of_vllm),
        ARENA_TEST(flags_that_are_left_out_are_named_without_their_values),
        ARENA_TEST(a_bad_line_is_refused),
        ARENA_TEST(another_kind_of_deployment_is_refused_unless_a_server_ran_it),
        ARENA_TEST(a_connector_that_copies_in_another_way_is_warned_of),
        ARENA_TEST(dynamos_workers_name_their_roles),
        ARENA_TEST(a_written_line_reads_back_as_the_same_deployment),
        ARENA_TEST(a_quoted_word_stays_one_word),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
