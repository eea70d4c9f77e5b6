/* The flags of `vllm serve`, from 0.9 to August 2026. */
#ifndef SCENARIOS_LAUNCH_VLLM_FLAGS_H
#define SCENARIOS_LAUNCH_VLLM_FLAGS_H

/* Flags that are kvsim options of the same name, in the order in which a written line has them. */
#define VLLM_SAME_NAME                                                                             \
    "tensor-parallel-size pipeline-parallel-size data-parallel-size enable-expert-parallel "       \
    "decode-context-parallel-size dtype quantization kv-cache-dtype hf-overrides "                 \
    "language-model-only gpu-memory-utilization kv-cache-memory-bytes num-gpu-blocks-override "    \
    "block-size max-model-len max-num-seqs max-num-batched-tokens long-prefill-token-threshold "   \
    "enable-prefix-caching enable-chunked-prefill async-scheduling scheduling-policy "             \
    "scheduler-reserve-full-isl prefill-schedule-interval watermark preemption-mode swap-space "   \
    "mamba-cache-mode "                                                                            \
    "mamba-ssm-cache-dtype disable-hybrid-kv-cache-manager enforce-eager "                         \
    "max-cudagraph-capture-size enable-dbo max-loras max-lora-rank"

/* Dynamo's worker takes these beside vLLM's own. */
#define VLLM_OF_DYNAMO "is-prefill-worker is-decode-worker disaggregation-mode"

#define VLLM_TRANSLATED                                                                            \
    "model config enable-lora speculative-config spec-method spec-model spec-tokens "              \
    "speculative-model num-speculative-tokens num-lookahead-slots kv-transfer-config "             \
    "kv-offloading-size kv-offloading-backend rope-scaling "                                       \
    "max-num-scheduled-tokens " VLLM_OF_DYNAMO

#define VLLM_KERNELS                                                                               \
    "compilation-config optimization-level performance-mode cudagraph-capture-sizes "              \
    "cuda-graph-sizes max-seq-len-to-capture attention-backend "                                   \
    "attention-config moe-backend linear-backend mamba-backend mamba-ssu-algorithm "               \
    "gdn-prefill-backend kda-prefill-backend kernel-config ir-op-priority all2all-backend "        \
    "dcp-comm-backend dcp-kv-cache-interleave-size cp-kv-cache-interleave-size model-impl "        \
    "enable-flashinfer-autotune enable-bf16x3-router-gemm disable-custom-all-reduce "              \
    "disable-cascade-attn disable-nccl-for-dp-synchronization expert-placement-strategy "          \
    "override-attention-dtype fully-sharded-loras specialize-active-lora "                         \
    "enable-mixed-moe-lora-format additional-config"

#define VLLM_NOT_MODELLED                                                                          \
    "cpu-offload-gb cpu-offload-params offload-* enable-eplb eplb-config dbo-* "                   \
    "ubatch-size enable-elastic-ep prefill-context-parallel-size "                                 \
    "disable-sliding-window max-num-partial-prefills max-long-partial-prefills "                   \
    "num-scheduler-steps scheduler-cls scheduler-delay-factor stream-interval max-cpu-loras "      \
    "lora-dtype lora-target-modules mamba-cache-dtype mamba-block-size prefix-match-unit "         \
    "kv-cache-dtype-skip-layers kv-sharing-fast-prefill quantization-config hf-config-path "       \
    "use-replayssm replayssm-buffer-len diffusion-config runner convert task pooler-config "       \
    "enable-moe-shared-loras enable-tower-connector-lora omni mm-encoder-only worker-cls "         \
    "model-class-overrides ec-*"

/* The flags for images, audio and video are here since a trace has only tokens. */
#define VLLM_NO_BEARING                                                                            \
    "host port uds grpc api-key served-model-name root-path middleware response-role "             \
    "chat-template chat-template-content-format default-chat-template-kwargs "                     \
    "trust-request-chat-template tokenizer tokenizer-mode tokenizer-revision tokens-only "         \
    "skip-tokenizer-init revision code-revision trust-remote-code download-dir load-format "       \
    "hf-token config-format model-loader-extra-config safetensors-* ignore-patterns "              \
    "pt-load-map-location max-parallel-loading-workers enable-ep-weight-filter seed rope-theta "   \
    "generation-config override-generation-config logits-processors logprobs-mode max-logprobs "   \
    "use-fp64-gumbel return-* enable-return-routed-experts enable-prompt-embeds "                  \
    "enable-auto-tool-choice exclude-tools-when-tool-choice-none tool-call-parser "                \
    "tool-call-parser-plugin tool-parser-plugin tool-server reasoning-parser reasoning-config "    \
    "reasoning-parser-plugin enable-reasoning structured-outputs-config guided-decoding-backend "  \
    "io-processor-plugin renderer-num-workers cohere-* fingerprint-* uvicorn-log-level log-* "     \
    "max-log-len disable-log-requests enable-log-* disable-log-stats aggregate-engine-logging "    \
    "enable-logging-iteration-details disable-uvicorn-access-log "                                 \
    "disable-access-log-for-endpoints disable-fastapi-docs enable-offline-docs "                   \
    "enable-request-id-headers enable-prompt-tokens-details enable-force-include-usage "           \
    "enable-server-load-tracking enable-per-request-metrics enable-tokenizer-info-endpoint "       \
    "otlp-traces-endpoint collect-detailed-traces show-hidden-metrics-for-version "                \
    "kv-cache-metrics kv-cache-metrics-sample cudagraph-metrics enable-mfu-metrics "               \
    "enable-layerwise-nvtx-tracing jit-monitor-* profiler-config allow-credentials "               \
    "allow-deprecated-quantization allowed-* ssl-* enable-ssl-refresh h11-* "                      \
    "prefix-caching-hash-algo kv-events-config calculate-kv-scales lora-modules "                  \
    "enable-sleep-mode enable-cumem-allocator use-tqdm-on-load weight-transfer-config "            \
    "enable-mamba-cache-stochastic-rounding mamba-cache-philox-rounds shutdown-timeout "           \
    "fail-on-environ-validation distributed-executor-backend distributed-timeout-seconds "         \
    "cpu-distributed-timeout-seconds master-addr master-port nnodes node-rank headless "           \
    "api-server-count disable-frontend-multiprocessing device-ids numa-* worker-extension-cls "    \
    "ray-workers-use-nsight enable-fault-tolerance fault-tolerance-config dp-supervisor-* "        \
    "data-parallel-size-local data-parallel-rank data-parallel-start-rank data-parallel-address "  \
    "data-parallel-rpc-port data-parallel-backend data-parallel-hybrid-lb "                        \
    "data-parallel-external-lb data-parallel-multi-port-external-lb "                              \
    "data-parallel-supervisor-port limit-mm-per-prompt mm-* media-io-kwargs video-pruning-* "      \
    "enable-mm-embeds interleave-mm-strings skip-mm-profiling disable-chunked-mm-input "           \
    "disable-mm-preprocessor-cache default-mm-loras"

#define VLLM_RETIRED                                                                               \
    "preemption-mode swap-space speculative-model num-speculative-tokens num-lookahead-slots "     \
    "rope-scaling rope-theta cuda-graph-sizes max-seq-len-to-capture max-num-partial-prefills "    \
    "max-long-partial-prefills num-scheduler-steps scheduler-delay-factor task enable-reasoning "  \
    "guided-decoding-backend calculate-kv-scales disable-log-requests tool-call-parser-plugin "    \
    "disable-mm-preprocessor-cache disable-frontend-multiprocessing " VLLM_OF_DYNAMO

#define VLLM_ALIASES                                                                               \
    "tp=tensor-parallel-size pp=pipeline-parallel-size dp=data-parallel-size "                     \
    "dcp=decode-context-parallel-size pcp=prefill-context-parallel-size "                          \
    "ep=enable-expert-parallel q=quantization cc=compilation-config sc=speculative-config "        \
    "O=optimization-level ac=attention-config dc=diffusion-config n=nnodes r=node-rank "           \
    "asc=api-server-count "                                                                        \
    "dpn=data-parallel-rank dpr=data-parallel-start-rank dpl=data-parallel-size-local "            \
    "dpa=data-parallel-address dpp=data-parallel-rpc-port dpb=data-parallel-backend "              \
    "dph=data-parallel-hybrid-lb dpe=data-parallel-external-lb "                                   \
    "dpm=data-parallel-multi-port-external-lb kv-cache-memory=kv-cache-memory-bytes"

#define VLLM_SWITCHES                                                                              \
    "trust-* enforce-eager async-scheduling allow-* scheduler-reserve-full-isl headless grpc "     \
    "calculate-kv-scales language-model-only fully-sharded-loras use-* return-* skip-* omni "      \
    "aggregate-engine-logging kv-cache-metrics cudagraph-metrics kv-sharing-fast-prefill "         \
    "data-parallel-hybrid-lb data-parallel-external-lb data-parallel-multi-port-external-lb "      \
    "is-* numa-bind tokens-only log-error-stack exclude-tools-when-tool-choice-none "              \
    "interleave-mm-strings mm-encoder-only specialize-active-lora fail-on-environ-validation"

#define VLLM_LISTS                                                                                 \
    "served-model-name api-key lora-modules lora-target-modules ignore-patterns "                  \
    "cudagraph-capture-sizes cuda-graph-sizes logits-processors allowed-media-domains "            \
    "kv-cache-dtype-skip-layers cpu-offload-params offload-params numa-bind-nodes numa-bind-cpus"

#endif
