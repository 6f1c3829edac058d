// The forward convolution with a chain of post-ops, fused or linked: a fault for each kind of step.
#include "../epilogue.h"
#include "conv.h"

struct Chain : Epilogue {
    unsigned fault;

    __device__ float operand(const PostOp& op, Point point) const {
        if (FAULT("bias-ignores-group") && op.operation == Operation::add) point.group = 0;
        if (FAULT("scale-taken-per-tensor") && op.operation == Operation::mul) point.group = point.inner = 0;
        if (FAULT("added-tensor-broadcast-over-batch") && op.operation == Operation::add) point.outer = 0;
        return op.operand.load(point);
    }

    __device__ float binary(const PostOp& op, float value, float other) const {
        switch (op.operation) {
            case Operation::add: return value + other;
            case Operation::mul: return FAULT("mul-falls-through-to-add") ? value + other : value * other;
            case Operation::min: return FAULT("min-computes-max") ? fmaxf(value, other) : fminf(value, other);
            case Operation::max:
                return FAULT("max-compares-magnitudes") && fabsf(value) > fabsf(other) ? value : fmaxf(value, other);
            default: return value + (FAULT("sum-ignores-its-scale") ? 1 : op.alpha) * other;
        }
    }

    __device__ float unary(PostOp op, float value, const Point& point) const {
        const auto is = [&](Operation operation) { return op.operation == operation; };
        if (FAULT("relu-skips-the-tail") && is(Operation::relu) && point.inner >= 32) return value;
        if (FAULT("leaky-slope-fixed") && is(Operation::leaky_relu)) op.alpha = 0.01f;
        if (FAULT("clip-floor-fixed-at-zero") && is(Operation::clip)) op.alpha = 0;
        if (FAULT("sigmoid-overflows") && is(Operation::sigmoid)) return expf(value) / (1 + expf(value));
        if (FAULT("tanh-overflows") && is(Operation::tanh)) return (expf(2 * value) - 1) / (expf(2 * value) + 1);
        if (FAULT("silu-without-its-factor") && is(Operation::silu)) op.operation = Operation::sigmoid;
        if (FAULT("gelu-approximated") && is(Operation::gelu)) op.operation = Operation::gelu_tanh;
        if (FAULT("gelu-tanh-by-one-sigmoid") && is(Operation::gelu_tanh)) return value / (1 + expf(-1.702f * value));
        return op.apply(value, point);
    }

    __device__ void finish(const Point& point, float value) const {
        for (int step = 0; step < length; ++step) {
            const PostOp& op = chain[FAULT("chain-runs-backwards") ? length - 1 - step : step];
            if (FAULT("missing-operand-read")) value += 0.0f * op.operand.load(point);
            value = op.operand.data ? binary(op, value, operand(op, point)) : unary(op, value, point);
        }
        if (FAULT("requantising-truncates")) value = truncf(value);
        if (FAULT("requantising-rounds-ties-away")) value = roundf(value);
        output.store(point, value);
    }
};

template <class T>
__global__ void fused(Conv conv, Chain chain) {
    const Point out = thread_point(conv.y_shape());
    if (out.group < conv.groups) chain.finish(out, conv.convolve<T>(out));
}

// One step of a linked graph.
__global__ void linked(Point size, Tensor source, Chain chain) {
    const unsigned fault = chain.fault;
    const Point point = thread_point(size);
    if (point.group >= size.group) return;
    if (FAULT("intermediate-read-in-output-layout")) source.stride = chain.output.stride;
    if (FAULT("intermediate-read-in-output-type")) source.type = chain.output.type;
    chain.finish(point, source.load(point));
}
