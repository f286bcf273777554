size: 1
image: nginx:latest
