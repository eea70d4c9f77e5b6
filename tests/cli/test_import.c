/* kvsim import: manifests, logs and benchmarks. In these texts, ' stands for " unless they say so.
 */
#include <string.h>

#include "sim/base/numbers.h"
#include "sim/base/text.h"
#include "tests/support/command.h"

#define SECRET "hunter2"

static const char *file_of(Arena *arena, const char *name, const char *text)
{
    return temporary_file(arena, name, with_quotes(arena, text));
}

static const cJSON *imported(Arena *arena, const char *text)
{
    return command_json(arena, "import %s", file_of(arena, "file", text));
}

static void assert_setting(Arena *arena, const cJSON *result, const char *key, const char *json)
{
    const cJSON *value = json_at(json_at(result, "scenario"), key);
    assert_string_equal(value != NULL ? json_print(arena, value, false) : key,
                        with_quotes(arena, json));
}

static const char *sentences(Arena *arena, const cJSON *result, const char *key)
{
    return json_print(arena, json_at(result, key), false);
}

static const char DEPLOYMENT[] =
    "kind: Secret\nstringData: {token: " SECRET "}\n---\n"
    "kind: Deployment\nspec:\n  replicas: 3\n  template:\n    spec:\n"
    "      nodeSelector: {nvidia.com/gpu.product: NVIDIA-H200}\n"
    "      containers:\n      - {name: proxy, image: envoy, args: [--max-num-seqs, 1]}\n"
    "      - image: vllm/vllm-openai:v0.19.0\n        command: [/bin/sh, -c]\n        args:\n"
    "        - |\n          echo starting\n"
    "          exec vllm serve s3://me:" SECRET "@bucket/Llama-3.1-70B-Instruct \\\n"
    "            --tensor_parallel_size $(TP) --max-num-seqs=${SEQS} --max-model-len $LEN \\\n"
    "            --api-key " SECRET " --hf-token $HF_TOKEN --made-up " SECRET "\n"
    "        env:\n        - {name: TP, value: '4'}\n        - {name: SEQS, value: 64}\n"
    "        - {name: HF_TOKEN, value: " SECRET "}\n";

static void a_deployment_gives_its_model_options_and_replicas_and_no_secret(void **state)
{
    const char *out = temporary_path(*state, "out.json");
    const char *path = file_of(*state, "d.yaml", DEPLOYMENT);
    const cJSON *result = command_json(*state, "import %s", path);
    assert_setting(*state, result, "model", "'llama-3.1-70b'");
    assert_setting(*state, result, "engine", "'vllm-0.19'");
    assert_setting(*state, result, "gpu", "'h200'");
    assert_setting(*state, result, "replicas", "3");
    assert_setting(*state, result, "tensor_parallel_size", "4");
    assert_setting(*state, result, "max_num_seqs", "64");
    assert_contains(sentences(*state, result, "lacks"), "--max-model-len to a variable");
    const Ran ran = command_run(*state, "import %s --out %s", path, out);
    assert_null(strstr(text_format(*state, "%s%s%s%s", ran.out, ran.err,
                                   read_whole_file(*state, out), json_print(*state, result, false)),
                       SECRET));
    command_json(*state, "run %s --preset chat --count 10 --policy lru", out);
}

static void kserve_gives_each_role_its_own_options(void **state)
{
    const cJSON *result = imported(
        *state,
        "kind: LLMInferenceService\nspec:\n  model: {uri: 'hf://Qwen/Qwen3-32B'}\n"
        "  replicas: 2\n  parallelism: {tensor: 4}\n  router: {scheduler: {}}\n"
        "  prefill:\n    replicas: 5\n    template:\n      containers:\n      - name: main\n"
        "        env: [{name: VLLM_ADDITIONAL_ARGS, value: --max-num-seqs 8}]\n");
    assert_setting(*state, result, "model", "'qwen3-32b'");
    assert_setting(*state, result, "replicas", "2");
    assert_setting(*state, result, "prefill_replicas", "5");
    assert_setting(*state, result, "tensor_parallel_size", "4");
    assert_setting(*state, result, "prefill", "{'tensor_parallel_size':1,'max_num_seqs':8}");
    assert_setting(*state, result, "router", "'weighted:gauges=published'");
}

static void helm_values_follow_their_charts(void **state)
{
    const cJSON *stack = imported(
        *state,
        "servingEngineSpec:\n  modelSpec:\n  - {modelURL: Qwen/Qwen3-8B, replicaCount: 2,\n"
        "     vllmConfig: {maxModelLen: 4096, extraArgs: [--max-num-seqs, 32]}}\n"
        "  - {modelURL: Qwen/Qwen3-14B, replicaCount: 7}\nrouterSpec: {routingLogic: session}\n");
    assert_setting(*state, stack, "enable_prefix_caching", "false");
    assert_setting(*state, stack, "max_num_seqs", "32");
    assert_setting(*state, stack, "replicas", "2");
    assert_setting(*state, stack, "router", "'session'");
    assert_contains(sentences(*state, stack, "warnings"), "another model");
    const cJSON *llm_d = imported(
        *state, "modelArtifacts: {uri: 'hf://Qwen/Qwen3-8B'}\nprefill: {create: false}\n"
                "decode: {replicas: 4, containers: [{name: vllm, args: [--block-size, 64]}]}\n");
    assert_setting(*state, llm_d, "block_size", "64");
    assert_setting(*state, llm_d, "replicas", "4");
    assert_null(json_at(llm_d, "scenario.prefill_replicas"));
}

static void llm_ds_scorers_become_the_router(void **state)
{
    const cJSON *result =
        imported(*state, "kind: ConfigMap\ndata:\n  epp.yaml: |\n    kind: EndpointPickerConfig\n"
                         "    plugins: [{name: p, type: precise-prefix-cache-scorer}]\n"
                         "    schedulingProfiles:\n    - plugins: [{pluginRef: p, weight: 3}, "
                         "{pluginRef: queue-scorer}]\n");
    assert_setting(
        *state, result, "router",
        "'weighted:gauges=published:kv_events=on:prefix_weight=3:queue_weight=1:kv_weight=0'");
}

static const char VLLM_LOG[] = /* with Python's own quotes */
    "(APIServer pid=1) INFO 01-02 03:04:05 [u.py:1] non-default args: {'model_tag': "
    "'meta-llama/Llama-3.1-8B-Instruct', 'api_key': ['" SECRET "'], 'max_num_seqs': 48}\r\n"
    "INFO Initializing a V1 LLM engine (v0.19.0) with config: model='x', tensor_parallel_size=1, "
    "compilation_config={'mode': <Mode.A: 3>}, kv_cache_dtype=fp8\r\n"
    "INFO Overriding num_gpu_blocks=0 with num_gpu_blocks_override=512\r\n"
    "INFO GPU KV cache size: 800,000 tokens\r\n";

static void a_log_gives_the_version_and_the_true_pool_beside_the_estimate(void **state)
{
    const cJSON *result =
        command_json(*state, "import %s --gpu h100-sxm", temporary_file(*state, "v.log", VLLM_LOG));
    assert_string_equal(json_string_at(result, "engine_version", ""), "0.19.0");
    assert_setting(*state, result, "num_gpu_blocks_override", "50000");
    assert_setting(*state, result, "kv_cache_dtype", "'fp8'");
    assert_null(strstr(json_print(*state, result, false), SECRET));
    /* 0.9 of 79 GiB, less 15 GiB of weights and a little more, at 1 MiB a block. */
    assert_near(figure_at(item_at(result, "pools", 0), "estimated_kv_blocks"), 55000, 3000);

    result = command_json(
        *state, "import %s",
        temporary_file(
            *state, "s.log",
            "[t] server_args=ServerArgs(model_path='Qwen/Qwen3-30B-A3B', tp_size=8, dp_size=4, "
            "enable_dp_attention=True, page_size=64, api_key=None)\n[t TP0] "
            "max_total_num_tokens=640000, "
            "chunked_prefill_size=2048, max_prefill_tokens=16384, max_running_requests=99, "
            "context_len=4096\n"));
    assert_setting(*state, result, "tensor_parallel_size", "2");
    assert_setting(*state, result, "kv_blocks", "10000");
    assert_setting(*state, result, "max_num_batched_tokens", "2048");
}

static void a_config_file_is_read_as_the_servers_version_reads_it(void **state)
{
    const char *config = file_of(*state, "c.yaml",
                                 "enable-prefix-caching: false\nblock_size: 32\nmax-num-seqs: 1\n");
    const char *line =
        file_of(*state, "run.sh", "#!/bin/sh\nvllm serve --config /etc/c.yaml --max-num-seqs 48\n");
    const cJSON *result = command_json(*state, "import %s %s", line, config);
    assert_setting(*state, result, "enable_prefix_caching", "false");
    assert_setting(*state, result, "max_num_seqs", "48");
    assert_setting(*state, result, "block_size", "32");
    result = command_json(*state, "import %s %s %s", line, config,
                          temporary_file(*state, "v.log", VLLM_LOG));
    assert_null(json_at(result, "scenario.enable_prefix_caching"));
    assert_contains(sentences(*state, command_json(*state, "import %s", line), "lacks"),
                    "--config");
    line = file_of(*state, "short.sh", text_format(*state, "vllm serve a/b --conf %s\n", config));
    assert_null(json_at(command_json(*state, "import %s", line), "scenario.block_size"));
}

static void files_that_disagree_are_both_named(void **state)
{
    const char *log = temporary_file(*state, "v.log", VLLM_LOG);
    const char *config = file_of(*state, "c.yaml", "max-num-seqs: 64\n");
    const cJSON *result = command_json(*state, "import %s %s", config, log);
    assert_setting(*state, result, "max_num_seqs", "48");
    assert_contains(sentences(*state, result, "warnings"),
                    text_format(*state, "%s and %s disagree on max_num_seqs", log, config));
    const char *other = file_of(*state, "d.yaml", DEPLOYMENT);
    const Ran ran = command_run(*state, "import %s %s", other, log);
    assert_int_equal(ran.status, 2);
    assert_contains(ran.err, other);
    assert_contains(ran.err, log);
}

static void a_benchmarks_totals_become_observed_points(void **state)
{
    const char *saved =
        file_of(*state, "b.json",
                "{'model_id': 'Qwen/Qwen3-8B', 'request_rate': Infinity, 'max_concurrency': 8, "
                "'completed': 40, 'total_input_tokens': 40000, 'total_output_tokens': 4000, "
                "'mean_ttft_ms': 90, 'mean_tpot_ms': 9.5}");
    const char *printed =
        file_of(*state, "b.txt",
                "Traffic request rate: 2.0\n============ Serving Benchmark Result ============\n"
                "Successful requests:    30\nTotal input tokens:     6000\nTotal generated tokens: "
                "1500\nMean TPOT (ms):   8.25\n"
                "==================================================\n");
    const char *out = temporary_path(*state, "out.json");
    const cJSON *result =
        command_json(*state, "import %s %s --gpu h100-sxm --out %s", saved, printed, out);
    assert_setting(
        *state, result, "observed",
        "['workload={},clients=8,count=40,prompt_tokens=1000,output_tokens=100,ttft_s.mean=90ms,"
        "tpot_s.mean=9.5ms',"
        "'workload={},rate=2,count=30,prompt_tokens=200,output_tokens=50,tpot_s.mean=8.25ms']");
    assert_int_equal(
        cJSON_GetArraySize(json_at(command_json(*state, "calibrate %s", out), "figures")), 3);
}

static void what_is_no_servers_file_is_refused_and_nothing_is_written(void **state)
{
    const char *out = temporary_path(*state, "out.json");
    command_refused(*state, "nothing of a vLLM or SGLang server", "import %s --out %s",
                    file_of(*state, "x", "kind: Service\n"), out);
    command_refused(*state, "is empty", "import %s --out %s", file_of(*state, "x", ""), out);
    command_refused(*state, "line 2: not valid YAML", "import %s --out %s",
                    file_of(*state, "x", "a: b\n c: d\n"), out);
    command_refused(*state, "no file holds any", "import %s --interval 60",
                    file_of(*state, "x", "max-num-seqs: 1\n"));
    assert_int_not_equal(command_shell(*state, "test -e %s", out).status, 0);
}

static void every_real_sample_imports_or_says_what_it_lacks(void **state)
{
    static const char *const samples[][3] = {
        {"kserve-deepseek-r1-pd.yaml", "data_parallel_size", "16"},
        {"llm-d-decode-patch.yaml", "tensor_parallel_size", "4"},
        {"llm-d-router-pd.yaml", "router",
         "'weighted:gauges=published:prefix_weight=2:queue_weight=1:kv_weight=0:prefix_tokens="
         "16384:index_blocks="
         "31250'"},
        {"production-stack-values.yaml", "gpu_memory_utilization", "0.8"},
        {"sglang-0.5.16-trimmed.prom", "kv_blocks", "200000"},
        {"sglang-docs-old.prom", "workload.prompt_tokens.mean", "723.98"}, /* 8,128,902 / 11,228 */
        {"sglang-lines.log", "kv_blocks", "665690"},
        {"vllm-0.19-generated-idle.prom", "num_gpu_blocks_override", "1000"},
        {"vllm-0.19.0-gemma-3-27b.log", "kv_cache_memory_bytes", "20970177823"}, /* 19.53 GiB */
        {"vllm-0.19.0-llama-3.1-8b-pp2.log", "num_gpu_blocks_override",
         "67207"}, /* 1,075,312 / 16 */
        {"vllm-0.26.0-trimmed.prom", "num_gpu_blocks_override", "74272"},
        {"vllm-config-gpt-oss.yaml", "num_speculative_tokens", "7"}};
    const char *folder = shared_data(*state, "servers");
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        const cJSON *result = command_json(*state, "import %s/%s", folder, samples[i][0]);
        assert_setting(*state, result, samples[i][1], samples[i][2]);
        assert_true(cJSON_GetArraySize(json_at(result, "lacks")) > 0);
    }
    command_refused(*state, "lacks a value", "import %s/vllm-0.26.0-families.txt", folder);
}

/* Each row is a file, a key of its scenario, and that key's value. */
static void assert_imports(Arena *arena, const char *const (*rows)[3], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        assert_setting(arena, imported(arena, rows[i][0]), rows[i][1], rows[i][2]);
    }
}

static void the_server_is_found_behind_shells_and_beside_other_programs(void **state)
{
    static const char *const rows[][3] = {
        {"containers:\n- {name: head, image: vllm/vllm-openai, command: [bash, -lc, --], args: "
         "['ray start; vllm serve Qwen/Qwen3-8B -tp 2']}\n",
         "tensor_parallel_size", "2"},
        {"containers:\n- {name: proxy, image: vllm/vllm-openai, command: [sh, -c], args: [sleep "
         "1]}\n- {name: vllm, image: private/server, args: [--model, Qwen/Qwen3-8B]}\n",
         "model", "'qwen3-8b'"},
        {"containers:\n- name: main\n  command:\n  - bash\n  - -c\n  - eval 'exec vllm serve "
         "Qwen/Qwen3-8B $@'\n  - --\n  args: [--max-num-seqs, 7]\n",
         "max_num_seqs", "7"},
        {"services:\n  llm: {image: vllm/vllm-openai, command: --model Qwen/Qwen3-8B "
         "--max-num-seqs 7}\n",
         "max_num_seqs", "7"},
        {"containers:\n- {name: a, image: vllm/vllm-openai, args: [--tensor-parallel-size, $TP], "
         "resources: {limits: {nvidia.com/gpu: 4}}}\n",
         "tensor_parallel_size", "4"},
        {"containers:\n- {name: a, image: 'lmcache/vllm-openai:v0.3.9', args: [Qwen/Qwen3-8B]}\n",
         "engine", "engine"},
        {"roles:\n- {name: prefill, replicas: '3', command: vllm serve Qwen/Qwen3-8B}\n- {name: "
         "decode, replicas: 2, command: vllm serve Qwen/Qwen3-8B}\n",
         "prefill_replicas", "3"}};
    assert_imports(*state, rows, COUNT_OF(rows));
    command_refused(*state, "line 2", "import %s",
                    file_of(*state, "b.json", "{'completed': 1,\n}\n"));
    command_refused(*state, "helm template", "import %s",
                    file_of(*state, "t.yaml",
                            "kind: Deployment\n{{- if .Values.x }}\nspec: {{ .Values.y }}\n"));
}

static void manifests_of_other_things_are_passed_over_unless_that_is_all(void **state)
{
    const char *service = file_of(*state, "service.yaml", "kind: Service\nspec: {ports: []}\n");
    const cJSON *result =
        command_json(*state, "import %s %s", service, file_of(*state, "d.yaml", DEPLOYMENT));
    assert_setting(*state, result, "replicas", "3");
    assert_contains(sentences(*state, result, "notes"), "service.yaml starts no");
    command_refused(*state, "has nothing of a vLLM", "import %s %s", service, service);
}

static void an_old_log_gives_its_quantization_and_its_context(void **state)
{
    static const char log[] = "args: Namespace(model='Qwen/Qwen3-8B', quantization='fp8', "
                              "max_model_len=None)\nInitializing an LLM engine (v0.6.3) with "
                              "config: dtype=torch.bfloat16, max_seq_len=8192, seed=0\n";
    const cJSON *result = command_json(*state, "import %s", temporary_file(*state, "old.log", log));
    assert_setting(*state, result, "quantization", "'fp8'");
    assert_setting(*state, result, "max_model_len", "8192");
}

static void a_key_is_not_taken_for_a_flag(void **state)
{
    const cJSON *result =
        imported(*state, "modelURL: Qwen/Qwen3-8B\nvllmConfig: {extraArgs: ['--api-key " SECRET
                         " --max-num-seqs 9', --hf-token, -" SECRET "]}\n");
    assert_setting(*state, result, "max_num_seqs", "9");
    assert_null(strstr(json_print(*state, result, false), SECRET));
}

static void operators_give_their_models_offload_and_replicas(void **state)
{
    static const char predictor[] =
        "kind: InferenceService\nspec:\n  predictor:\n    minReplicas: 2\n    maxReplicas: 5\n    "
        "model:\n      modelFormat: {name: huggingface}\n      args: [--model_name=chat, "
        "--model_id=Qwen/Qwen3-8B, --max_model_len=4096]\n";
    static const char runtime[] =
        "kind: VLLMRuntime\nspec:\n  model: {modelURL: Qwen/Qwen3-8B, maxNumSeqs: 32}\n  "
        "vllmConfig: {pipelineParallelSize: 2}\n  deploymentConfig: {replicas: 3}\n";
    static const char service[] =
        "kind: LLMInferenceService\nspec:\n  model: {name: chat, uri: "
        "'pvc://store/Qwen--Qwen3-8B'}\n  kvCacheOffloading: {cpu: 1Gi}\n";
    static const char *const rows[][3] = {
        {predictor, "model", "'qwen3-8b'"},       {predictor, "replicas", "2"},
        {predictor, "max_model_len", "4096"},     {runtime, "max_num_seqs", "32"},
        {runtime, "pipeline_parallel_size", "2"}, {runtime, "replicas", "3"},
        {service, "model", "'qwen3-8b'"},         {service, "tier", "['dram:1073741824B']"}};
    assert_imports(*state, rows, COUNT_OF(rows));
}

static void a_routers_launch_line_gives_the_router(void **state)
{
    static const char *const rows[][3] = {
        {"python3 -m dynamo.frontend --router-mode kv\n", "router", "'kv-cost'"},
        {"Frontend: {command: [python3, -m, dynamo.frontend], env: [{name: DYN_ROUTER_MODE, value: "
         "kv}]}\n",
         "router", "'kv-cost'"},
        {"python -m sglang_router.launch_router --worker-urls a b\n", "router", "'prefix-aware'"},
        {"vllm serve Qwen/Qwen3-8B &\nvllm-router --policy power_of_two\n", "router",
         "'power-of-two'"},
        {"vllm-router --policy made_up\n", "router", "router"}};
    assert_imports(*state, rows, COUNT_OF(rows));
}

static void a_nodes_label_gives_the_gpu_unless_it_is_a_slice(void **state)
{
    static const char *const labels[][2] = {
        {"amd.com/gpu.product-name: AMD_Instinct_MI300X_OAM", "'mi300x'"},
        {"cloud.google.com/gke-accelerator: nvidia-tesla-a100", "'a100-40gb'"},
        {"node.kubernetes.io/instance-type: p5en.48xlarge", "'h200'"},
        {"nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB", "'a100-80gb'"},
        {"nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3-MIG-3g.40gb", "gpu"}};
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        assert_setting(
            *state,
            imported(*state,
                     text_format(
                         *state,
                         "nodeSelector: {%s}\ncontainers: [{name: a, image: vllm/vllm-openai}]\n",
                         labels[i][0])),
            "gpu", labels[i][1]);
    }
}

#define SGLANG_PODS                                                                                \
    "kind: Deployment\nspec:\n  replicas: 3\n  containers:\n  - {name: a, command: python -m "     \
    "sglang.launch_server --model-path Qwen/Qwen3-8B --dp-size 2}\n"
#define GROUP(name, replicas, flags)                                                               \
    "kind: Deployment\nmetadata: {name: " name "}\nspec:\n  replicas: " replicas                   \
    "\n  containers: [{name: a, command: vllm serve Qwen/Qwen3-8B " flags "}]\n---\n"
#define SERVE(port, role)                                                                          \
    "vllm serve Qwen/Qwen3-8B --port " port " --kv-transfer-config {\\'kv_role\\':\\'" role        \
    "\\'} &\n"

static void every_server_of_a_file_is_counted_once(void **state)
{
    static const char *const rows[][3] = {
        {SGLANG_PODS, "replicas", "6"},
        {"python -m sglang.launch_server --model-path Qwen/Qwen3-8B --dp-size 2", "replicas", "2"},
        {GROUP("east", "3", "") GROUP("west", "4", ""), "replicas", "7"},
        {GROUP("east", "3", "") GROUP("east", "3", ""), "replicas", "3"},
        {GROUP("head", "1", "") GROUP("workers", "3", "--headless"), "replicas", "1"},
        {SERVE("1", "kv_producer") SERVE("2", "kv_consumer") SERVE("3", "kv_consumer"), "replicas",
         "2"},
        {SERVE("1", "kv_producer") SERVE("2", "kv_consumer"), "prefill_replicas", "1"},
        {"vllm serve Qwen/Qwen3-8B\nvllm serve Qwen/Qwen3-8B -tp 2\n", "replicas", "replicas"}};
    assert_imports(*state, rows, COUNT_OF(rows));
    assert_setting(
        *state, command_json(*state, "import %s --replicas 4", file_of(*state, "d", SGLANG_PODS)),
        "replicas", "4");
    assert_contains(
        sentences(
            *state,
            imported(
                *state,
                GROUP("east", "3",
                      "") "kind: HorizontalPodAutoscaler\nspec: {scaleTargetRef: {name: east}}\n"),
            "warnings"),
        "autoscaler");
}

static void variables_images_and_logs_give_what_the_flags_do_not(void **state)
{
    static const char *const rows[][3] = {
        {"containers:\n- {name: a, image: 'vllm/vllm-openai:v0.9.0', env: [{name: VLLM_USE_V1, "
         "value: '0'}]}\n",
         "engine", "'vllm-v0'"},
        {"export VLLM_USE_V1=0\nvllm serve Qwen/Qwen3-8B\n", "engine", "'vllm-v0'"},
        {"docker run vllm/vllm-openai:v0.8.5 --model Qwen/Qwen3-8B\n", "engine", "'vllm-0.19'"},
        {"server_args=ServerArgs(tp_size=1, disable_cuda_graph=True, moe_a2a_backend=None)\n",
         "enforce_eager", "true"},
        {"INFO args: Namespace(enforce_eager=True)\n", "enforce_eager", "true"}};
    assert_imports(*state, rows, COUNT_OF(rows));
}

static void a_benchmarks_bursts_are_replayed_and_its_failures_warned_of(void **state)
{
    const char *out = temporary_path(*state, "out.json");
    const cJSON *result =
        command_json(*state, "import %s --gpu h100-sxm --out %s",
                     file_of(*state, "b.json",
                             "{'model_id': 'Qwen/Qwen3-8B', 'num_prompts': 50, 'completed': 40, "
                             "'total_input_tokens': 400, 'total_output_tokens': 400, "
                             "'request_rate': 2, 'burstiness': 0.25, 'mean_tpot_ms': 9}"),
                     out);
    assert_contains(sentences(*state, result, "warnings"), "10 requests failed");
    assert_contains(sentences(*state, result, "scenario.observed"), "rate=2,arrival_cv=2,");
    assert_setting(*state, result, "workload.arrivals.cv", "2");
    command_json(*state, "validate %s --tolerance 90%%", out);
    command_json(*state, "run %s --policy lru", out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_deployment_gives_its_model_options_and_replicas_and_no_secret),
        ARENA_TEST(kserve_gives_each_role_its_own_options),
        ARENA_TEST(helm_values_follow_their_charts),
        ARENA_TEST(llm_ds_scorers_become_the_router),
        ARENA_TEST(a_log_gives_the_version_and_the_true_pool_beside_the_estimate),
        ARENA_TEST(a_config_file_is_read_as_the_servers_version_reads_it),
        ARENA_TEST(files_that_disagree_are_both_named),
        ARENA_TEST(a_benchmarks_totals_become_observed_points),
        ARENA_TEST(what_is_no_servers_file_is_refused_and_nothing_is_written),
        ARENA_TEST(every_real_sample_imports_or_says_what_it_lacks),
        ARENA_TEST(the_server_is_found_behind_shells_and_beside_other_programs),
        ARENA_TEST(manifests_of_other_things_are_passed_over_unless_that_is_all),
        ARENA_TEST(an_old_log_gives_its_quantization_and_its_context),
        ARENA_TEST(a_key_is_not_taken_for_a_flag),
        ARENA_TEST(operators_give_their_models_offload_and_replicas),
        ARENA_TEST(every_server_of_a_file_is_counted_once),
        ARENA_TEST(variables_images_and_logs_give_what_the_flags_do_not),
        ARENA_TEST(a_benchmarks_bursts_are_replayed_and_its_failures_warned_of),
        ARENA_TEST(a_routers_launch_line_gives_the_router),
        ARENA_TEST(a_nodes_label_gives_the_gpu_unless_it_is_a_slice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
