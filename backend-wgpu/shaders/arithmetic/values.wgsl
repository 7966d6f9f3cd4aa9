{# Declares the binding of a matrix whose columns, DEGREE at a time, hold elements of `Ext`. #}
{% macro values(binding, name) %}
@group(0) @binding({{ binding }}) var<storage, read_write> {{ name }}: array<Fp>;

fn load_{{ name }}(row: u32, column: u32) -> Ext {
    return Ext({% for i in range(extension.degree) %}{{ name }}[at(args.{{ name }}, row, column * DEGREE + {{ i }}u)], {% endfor %});
}

fn store_{{ name }}(row: u32, column: u32, value: Ext) {
  {% for i in range(extension.degree) %}
    {{ name }}[at(args.{{ name }}, row, column * DEGREE + {{ i }}u)] = value.c{{ i }};
  {% endfor %}
}
{% endmacro %}
