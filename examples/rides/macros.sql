create macro city_code(text) as upper(trim(text));
create macro to_cents(amount) as round(amount, 2)::decimal(12, 2);
