/* The flags of SGLang's server, as of 0.5.18. */
#ifndef SCENARIOS_LAUNCH_SGLANG_FLAGS_H
#define SCENARIOS_LAUNCH_SGLANG_FLAGS_H

/* Flags whose values are those of an option with another name. */
static const struct {
    const char *flag, *option;
} SGLANG_RENAMED[] = {
    {"pp-size", "pipeline-parallel-size"},
    {"dcp-size", "decode-context-parallel-size"},
    {"json-model-override-args", "hf-overrides"},
    {"language-only", "language-model-only"},
    {"mamba-ssm-dtype", "mamba-ssm-cache-dtype"},
    {"mem-fraction-static", "gpu-memory-utilization"},
    {"page-size", "block-size"},
    {"context-length", "max-model-len"},
    {"disable-cuda-graph", "enforce-eager"},
    {"cuda-graph-max-bs", "max-cudagraph-capture-size"},
    {"enable-two-batch-overlap", "enable-dbo"},
    {"disable-hybrid-swa-memory", "disable-hybrid-kv-cache-manager"},
    {"max-loras-per-batch", "max-loras"},
};

#define SGLANG_SAME_NAME                                                                           \
    "dtype quantization kv-cache-dtype max-prefill-tokens prefill-max-requests "                   \
    "schedule-conservativeness enable-mixed-chunk max-queued-requests max-lora-rank "              \
    "max-total-tokens"

#define SGLANG_TRANSLATED                                                                          \
    "model config pp-size dcp-size json-model-override-args language-only mamba-ssm-dtype "        \
    "mem-fraction-static page-size context-length disable-cuda-graph cuda-graph-max-bs "           \
    "enable-two-batch-overlap disable-hybrid-swa-memory max-loras-per-batch tp-size dp-size "      \
    "ep-size enable-dp-attention moe-a2a-backend enable-ep-moe enable-deepep-moe "                 \
    "chunked-prefill-size max-running-requests router-policy disable-overlap-schedule "            \
    "enable-lora lora-paths disaggregation-mode disaggregation-decode-enable-radix-cache "         \
    "disable-radix-cache schedule-policy radix-eviction-policy load-balance-method "               \
    "enable-hierarchical-cache hicache-ratio hicache-size hicache-write-policy "                   \
    "speculative-algorithm speculative-eagle-topk speculative-draft-model-path "                   \
    "speculative-num-steps speculative-num-draft-tokens"

#define SGLANG_KERNELS                                                                             \
    "attention-backend decode-attention-backend prefill-attention-backend sampling-backend "       \
    "moe-runner-backend fp8-gemm-backend fp4-gemm-backend bf16-gemm-backend dsa-* nsa-* "          \
    "mamba-backend linear-attn-* cuda-graph-* disable-cuda-graph-padding "                         \
    "disable-prefill-cuda-graph enable-piecewise-cuda-graph disable-piecewise-cuda-graph "         \
    "enable-torch-compile torch-compile-max-bs triton-attention-* flashinfer-* "                   \
    "enable-flashinfer-* disable-flashinfer-* enable-aiter-* enable-fused-* enable-symm-mem "      \
    "enable-torch-symm-mem enable-nccl-nvls enable-mscclpp disable-custom-all-reduce deepep-* "    \
    "disable-shared-experts-fusion enforce-shared-experts-fusion enable-dp-lm-head model-impl "    \
    "moe-dense-tp-size lora-backend hicache-io-backend hicache-mem-layout "                        \
    "disable-chunked-prefix-cache enable-single-batch-overlap"

#define SGLANG_NOT_MODELLED                                                                        \
    "enable-priority-scheduling retraction-policy enable-prefill-delayer prefill-delayer-* "       \
    "enable-dynamic-chunking num-continuous-decode-steps scheduler-recv-interval "                 \
    "stream-interval swa-full-tokens-ratio mamba-full-memory-ratio max-mamba-cache-size "          \
    "mamba-radix-cache-strategy mamba-scheduler-strategy mamba-track-interval enable-eplb eplb-* " \
    "ep-num-redundant-experts ep-dispatch-algorithm attn-cp-size moe-dp-size enable-prefill-cp "   \
    "pp-max-micro-batch-size pp-async-batch-depth hicache-storage-* enable-lmcache "               \
    "enable-hisparse cpu-offload-gb offload-* kt-* num-reserved-decode-tokens enable-pdmux "       \
    "disaggregation-decode-enable-offload-kvcache speculative-* max-loaded-loras is-embedding "    \
    "enable-deterministic-inference allow-auto-truncate"

#define SGLANG_NO_BEARING                                                                          \
    "host port nccl-port api-key admin-api-key served-model-name tokenizer-* detokenizer-* "       \
    "skip-tokenizer-init skip-server-warmup warmups load-format model-loader-extra-config "        \
    "weight-* download-dir revision trust-remote-code chat-template completion-template "          \
    "default-chat-template-kwargs reasoning-parser tool-call-parser tool-server grammar-backend "  \
    "sampling-defaults preferred-sampling-params constrained-json-* random-seed log-* "            \
    "decode-log-interval show-time-cost enable-metrics* enable-cache-report enable-trace "         \
    "enable-request-time-stats-logging otlp-traces-endpoint bucket-* kv-events-config "            \
    "crash-dump-folder watchdog-timeout soft-watchdog-timeout sleep-on-idle dist-timeout "         \
    "dist-init-addr nnodes node-rank device base-gpu-id gpu-id-step numa-node ssl-* grpc-* "       \
    "enable-p2p-check enable-memory-saver enable-multimodal mm-* limit-mm-data-per-request "       \
    "keep-mm-feature-on-device disaggregation-transfer-backend disaggregation-bootstrap-port "     \
    "disaggregation-ib-device lora-target-modules file-storage-path"

#define SGLANG_ALIASES                                                                             \
    "model-path=model tp=tp-size tensor-parallel-size=tp-size dp=dp-size "                         \
    "data-parallel-size=dp-size ep=ep-size expert-parallel-size=ep-size pp=pp-size "               \
    "pipeline-parallel-size=pp-size decode-context-parallel-size=dcp-size "                        \
    "language-model-only=language-only cuda-graph-max-bs-decode=cuda-graph-max-bs "                \
    "speculative-draft-model=speculative-draft-model-path speculative-algo=speculative-algorithm " \
    "nccl-init-addr=dist-init-addr"

#define SGLANG_SWITCHES                                                                            \
    "trust-remote-code skip-* language-only is-embedding allow-auto-truncate sleep-on-idle "       \
    "show-time-cost log-requests disaggregation-decode-enable-* keep-mm-feature-on-device"

#endif
