# Inference. Julia's arrays are column-major, so each of the runtime's rows is a column here.

"""
    infer(model_or_slot, x)

Answer a vector of inputs, or a matrix with one column for each question. A value may be a number,
a category's name or its code, or `missing`. A date is seconds since 1970, as `datetime2unix` gives.
"""
function infer(holder::Answers, x::AbstractVecOrMat)
    y = answers_for(Float32, holder, x)
    confirm_shapes(y, holder, x)
    numbers = Array{Float64}(undef, size(x))
    numbers .= number.(x, holder.categories)
    return infer!(y, holder, numbers)
end

number(value::Real, categories) = value
number(value::Bool, categories) = isempty(categories) ? value : number(string(value), categories)
number(::Missing, categories) = NaN
number(name::AbstractString, categories) = isempty(categories) ?
    throw(ArgumentError("\"$name\" is given for an input with no categories")) :
    something(findfirst(==(name), categories), 0) - 1

"""
    infer!(y, model_or_slot, x)

As `infer`, into `y`, with no allocation. `y` is an `Array{Float32}`, and `x` an array of `Float32`
or `Float64`. They share no memory.
"""
function infer!(y::VecOrMat{Float32}, holder::Answers, x::Union{VecOrMat{Float32},VecOrMat{Float64}})
    columns = confirm_shapes(y, holder, x)
    answered = Ref{Csize_t}(0)
    status = call_infer(holder, x, columns, y, answered)
    status == 0 || refuse(status, answered[])
    return y
end

"""
    infer_int(model, x)

As `infer`, in `Int64`, for an integer model. A number n stands for n / 2^bits, with the bits in
`model.input_bits` and `model.output_bits`.
"""
function infer_int(model::Model, given::AbstractVecOrMat{<:Integer})
    x, y = convert(Array{Int64}, given), answers_for(Int64, model, given)
    columns = confirm_shapes(y, model, x)
    answered = Ref{Csize_t}(0)
    status = @ccall gc_safe=true library.ouro_infer_int(
        model::Ptr{Cvoid}, x::Ptr{Int64}, columns::Csize_t, y::Ptr{Int64},
        answered::Ref{Csize_t})::Cint
    status == 0 || refuse(status, answered[])
    return y
end

for (kind, T, name) in ((:Model, Float32, :ouro_infer_batch), (:Slot, Float32, :ouro_slot_infer_batch),
                        (:Model, Float64, :ouro_infer_double), (:Slot, Float64, :ouro_slot_infer_double))
    @eval @inline function call_infer(holder::$kind, x::Array{$T}, columns, y, answered)
        @ccall gc_safe=true library.$name(
            holder::Ptr{Cvoid}, x::Ptr{$T}, columns::Csize_t, y::Ptr{Float32},
            answered::Ref{Csize_t})::Cint
    end
end

answers_for(T, holder, x) = Array{T}(undef, holder.output_count, Base.tail(size(x))...)

function confirm_shapes(y, holder, x)
    inputs, outputs, columns = holder.input_count, holder.output_count, size(x, 2)
    if size(x, 1) != inputs
        throw(DimensionMismatch("expected $inputs inputs in a column, not $(size(x, 1))"))
    elseif (size(y, 1), size(y, 2)) != (outputs, columns)
        throw(DimensionMismatch("expected room for $outputs × $columns outputs, not $(size(y))"))
    elseif columns > 0 && Base.mightalias(x, y)
        throw(ArgumentError("the inputs and the outputs share memory"))
    end
    return columns
end

@noinline function refuse(status::Cint, answered::Csize_t)
    message = unsafe_string(@ccall library.ouro_status_message(status::Cint)::Cstring)
    throw(Error(reason(status), message, Int(answered) + 1))
end
