# shellcheck shell=sh disable=SC2154 # part of bench.sh, which sets `work`
# The peer BLIS (inference-sim/inference-sim), at its fastest settings, on the same requests.
# $BLIS is its binary, at the top of its checkout, where it finds its hardware and model files.

# BLIS has flat prefix groups and no tree, so requests with hash ids share their first id only.
write_blis_trace() { # native CSV
    printf 'trace_version: 2\ntime_unit: microseconds\nmode: generated\nwarm_up_requests: 0\n' \
        >"$work/blis.yaml"
    awk -F, 'NR == 1 {
        printf "request_id,client_id,tenant_id,slo_class,session_id,round_index,prefix_group,"
        printf "prefix_length,streaming,input_tokens,output_tokens,text_tokens,image_tokens,"
        printf "audio_tokens,video_tokens,reason_ratio,model,deadline_us,server_input_tokens,"
        printf "arrival_time_us,send_time_us,first_chunk_time_us,last_chunk_time_us,num_chunks,"
        print "status,error_message,finish_reason"
        next
    }
    {
        shared = NF > 3 && $2 > $4 ? $4 : 0
        split($5, ids, " ")
        printf "%d,c,,,,0,%s,%d,true,%d,%d,%d,0,0,0,0,,0,0,%.0f,%.0f,0,0,0,ok,,\n", NR - 2,
            shared ? "g" ids[1] : "", shared, $2 - shared, $3, $2 - shared, $1 * 1e6, $1 * 1e6
    }' "$1" >"$work/blis.csv"
}

against_blis() { # name, native CSV, replicas, least ratio or -, kvsim's command
    write_blis_trace "$2"
    home=$(dirname "$BLIS")
    peer="$BLIS replay --trace-header $work/blis.yaml --trace-data $work/blis.csv
        --model meta-llama/llama-3.1-8b-instruct --hardware H100 --tp 1 --num-instances $3
        --model-config-folder $home/model_configs/llama-3.1-8b-instruct
        --hardware-config $home/hardware_config.json --defaults-filepath $home/defaults.yaml
        --latency-model roofline --cache-signal-delay 0"
    row 3 "$1, BLIS / kvsim" cpu 1 "$([ "$4" = - ] || printf '>=')$4" "$peer" "$5"
}
