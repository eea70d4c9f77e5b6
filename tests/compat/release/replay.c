/* Uses libkvsim: ten requests that share a system prompt, on one replica.
 *
 *     cc replay.c $(pkg-config --cflags --libs kvsim) -o replay
 */
#include <kvsim.h>
#include <stdio.h>

static KvsimNext next_request(void *context, KvsimRequest *request, KvsimError *error)
{
    (void)error;
    static const KvsimSegment system_prompt = {.id = 1, .end_token = 512};
    int64_t *sent = context;
    if (*sent == 10) {
        return KVSIM_NEXT_END;
    }
    *request = (KvsimRequest){
        .id = *sent,
        .arrival_ns = *sent * 100000000,
        .prompt_tokens = 1024,
        .output_tokens = 50,
        .segments = &system_prompt,
        .segment_count = 1,
    };
    ++*sent;
    return KVSIM_NEXT_REQUEST;
}

int main(void)
{
    KvsimConfig config = kvsim_default_config();
    config.engine.kv_blocks = 2000;
    config.step.fixed_s = 0.02;

    int64_t sent = 0;
    const KvsimSource source = {.context = &sent, .next = next_request};
    KvsimError error;
    KvsimResult *result = kvsim_run(&config, &source, NULL, &error);
    if (result == NULL) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    printf("hit rate %.2f, p95 latency %.2f s\n", result->prefix_hit_rate, result->latency_s.p95);
    kvsim_result_free(result);
    return 0;
}
