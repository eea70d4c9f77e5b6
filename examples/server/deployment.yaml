# Made up for the first study: six vLLM replicas, each on two H100s.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chat
spec:
  replicas: 6
  selector:
    matchLabels: {app: chat}
  template:
    metadata:
      labels: {app: chat}
    spec:
      nodeSelector:
        nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3
      containers:
        - name: vllm
          image: vllm/vllm-openai:v0.19.0
          args:
            - Qwen/Qwen3-32B
            - --tensor-parallel-size=2
            - --max-model-len=32768
          env:
            - name: HF_TOKEN
              valueFrom:
                secretKeyRef: {name: hugging-face, key: token}
          resources:
            limits:
              nvidia.com/gpu: 2
