operators:
  aten::mul.Tensor: {}
  aten::relu: {}
