include $(shell kiln integration make)

all: $(call kiln_module,mlp,../mlp.hlo,x86-64/v3 raspberry-pi/4b-aarch64)
