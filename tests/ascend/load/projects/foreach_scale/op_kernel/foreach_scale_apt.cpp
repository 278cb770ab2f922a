#error "the kernel of another chip"
