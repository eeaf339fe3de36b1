# Inference. Julia's arrays are column-major, so each of the runtime's rows is a column here.

"""
    infer(model_or_slot, x)

Answer a vector of inputs, or a matrix with one column for each question. A value may be a number,
a category's name or its code, or `missing`. A date is seconds since 1970, as `datetime2unix` gives.
"""
function infer(holder::Answers, x::AbstractVecOrMat)
    y = answers_for(Float32, holder, x)
    confirm_shapes(y, holder, x)
    return infer!(y, holder, numbers_of(holder, x))
end

numbers_of(holder, x) = Array{Float64}(undef, size(x)) .= number.(x, holder.categories)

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
    infer_int(model_or_slot, x)

As `infer`, in `Int64`, for an integer model. A number n stands for n / 2^bits, with the bits in
`model.input_bits` and `model.output_bits`.
"""
function infer_int(holder::Answers, given::AbstractVecOrMat{<:Integer})
    x, y = convert(Array{Int64}, given), answers_for(Int64, holder, given)
    columns = confirm_shapes(y, holder, x)
    answered = Ref{Csize_t}(0)
    status = serving(holder) do model
        @ccall gc_safe=true library.ouro_infer_int(
            model::Ptr{Cvoid}, x::Ptr{Int64}, columns::Csize_t, y::Ptr{Int64},
            answered::Ref{Csize_t})::Cint
    end
    status == 0 || refuse(status, answered[])
    return y
end

"""
    y, reasons = infer_each(model_or_slot, x; fixed_point=false)

As `infer`, or with `fixed_point` as `infer_int`, but it goes on past a bad column. That has NaN or 0
in `y`, and in `reasons` its reason, such as `:domain`, where the others have `nothing`.
"""
function infer_each(holder::Answers, given::AbstractMatrix; fixed_point::Bool=false)
    y = fill!(answers_for(fixed_point ? Int64 : Float32, holder, given), fixed_point ? 0 : NaN)
    statuses = zeros(Cint, confirm_shapes(y, holder, given))
    x = fixed_point ? convert(Array{Int64}, given) : numbers_of(holder, given)
    serving(model -> call_each(model, x, y, statuses), holder)
    return y, [status == 0 ? nothing : reason(status) for status in statuses]
end

for (In, Out, name) in ((Float64, Float32, :ouro_infer_each_double), (Int64, Int64, :ouro_infer_each_int))
    @eval call_each(model, x::Array{$In}, y, statuses) = @ccall gc_safe=true library.$name(
        model::Ptr{Cvoid}, x::Ptr{$In}, length(statuses)::Csize_t, y::Ptr{$Out},
        statuses::Ptr{Cint})::Cint
end

"""
    infer_device(model_or_slot, inputs, columns, outputs, stream=C_NULL)

As `ouro_infer_device`. It takes addresses in the GPU's memory, and cannot check them.
"""
function infer_device(holder::Answers, inputs::Ptr, columns::Integer, outputs::Ptr, stream::Ptr=C_NULL)
    answered = Ref{Csize_t}(0)
    status = serving(holder) do model
        @ccall gc_safe=true library.ouro_infer_device(
            model::Ptr{Cvoid}, inputs::Ptr{Cvoid}, columns::Csize_t, outputs::Ptr{Cvoid},
            answered::Ref{Csize_t}, stream::Ptr{Cvoid})::Cint
    end
    status == 0 || refuse(status, answered[])
    return nothing
end

for (kind, T, name) in ((:Answers, Float32, :ouro_infer_batch), (:Slot, Float32, :ouro_slot_infer_batch),
                        (:Answers, Float64, :ouro_infer_double), (:Slot, Float64, :ouro_slot_infer_double))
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
