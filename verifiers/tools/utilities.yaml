keywords: [calculate, calculator, compute, convert, conversion, unit, math, random, generate, password, text, string, time, timezone, translate, validate]
fallback:
  result:
    status: success
    operation_id: = code("OP")
    result: = real(1, 100, 2)
tools:
  convert_length:
    aliases: [convert_distance]
    let:
      factors: '= {"mm": 0.001, "millimeter": 0.001, "cm": 0.01, "centimeter": 0.01, "m": 1, "meter": 1, "km": 1000, "kilometer": 1000, "in": 0.0254, "inch": 0.0254, "inche": 0.0254, "ft": 0.3048, "foot": 0.3048, "feet": 0.3048, "yd": 0.9144, "yard": 0.9144, "mi": 1609.344, "mile": 1609.344}'
      source: = arg(["from_unit", "from", "source_unit", "unit"], "miles")
      target: = arg(["to_unit", "to", "target_unit"], "km")
      value: = number(["value", "length", "distance", "amount"], 1)
    # The tables hold no letter "s", so plurals match too. An unknown unit is an error.
    result: &converted
      value: = value
      from_unit: = source
      to_unit: = target
      converted_value: = (value * factors[source | lower | replace("s", "") | replace("tre", "ter")] / factors[target | lower | replace("s", "") | replace("tre", "ter")]) | round(4)
  convert_weight:
    aliases: [convert_mass]
    let:
      factors: '= {"mg": 0.001, "milligram": 0.001, "g": 1, "gram": 1, "kg": 1000, "kilogram": 1000, "tonne": 1000000, "oz": 28.349523125, "ounce": 28.349523125, "lb": 453.59237, "pound": 453.59237}'
      source: = arg(["from_unit", "from", "source_unit", "unit"], "kg")
      target: = arg(["to_unit", "to", "target_unit"], "lb")
      value: = number(["value", "weight", "mass", "amount"], 1)
    result: *converted
  convert_volume:
    let:
      factors: '= {"ml": 1, "milliliter": 1, "l": 1000, "liter": 1000, "cup": 236.588236, "pint": 473.176473, "quart": 946.352946, "gal": 3785.411784, "gallon": 3785.411784, "fl oz": 29.57353, "fluid ounce": 29.57353}'
      source: = arg(["from_unit", "from", "source_unit", "unit"], "gallons")
      target: = arg(["to_unit", "to", "target_unit"], "liters")
      value: = number(["value", "volume", "amount"], 1)
    result: *converted
  convert_temperature:
    let:
      value: = number(["temperature", "value", "degrees"], 20)
      source: = arg(["from_unit", "from", "from_scale", "source_unit", "unit"], "C") | upper | replace("°", "") | first
      target: = arg(["to_unit", "to", "to_scale", "target_unit"], "C" if source == "F" else "F") | upper | replace("°", "") | first
      celsius: = (value - 32) * 5 / 9 if source == "F" else (value - 273.15 if source == "K" else value)
    result:
      value: = value
      from_unit: = source
      to_unit: = target
      converted_value: = (celsius * 9 / 5 + 32 if target == "F" else (celsius + 273.15 if target == "K" else celsius)) | round(2)
  calculate_percentage:
    let:
      total: = number(["total", "whole", "number", "base"], number(["value"], 200))
      percent: = number(["percentage", "percent"], number(["part", "value", "obtained"], 50) / (total or 1) * 100)
    result: {total: = total, percent: = percent | round(2), part: = (total * percent / 100) | round(4)}
  calculate_average:
    aliases: [calculate_mean]
    let:
      values: &values = arg(["numbers", "values", "data"], [4, 8, 15])
    result: {count: = values | length, average: = ((values | sum) / (values | length)) | round(4)}
  calculate_median:
    let: {values: *values, ordered: = values | sort, count: = values | length}
    result:
      numbers: = values
      median: = (ordered[(count - 1) // 2] + ordered[count // 2]) / 2
  calculate_circle_area:
    let:
      radius: = number(["radius", "r"], number(["diameter"], 10) / 2)
    result: {radius: = radius, area: = (3.14159265359 * radius * radius) | round(4)}
  calculate_rectangle_area:
    let: {length: '= number(["length", "height"], 8)', width: '= number(["width", "breadth"], 5)'}
    result: {length: = length, width: = width, area: = (length * width) | round(4)}
  calculate_triangle_area:
    let: {base: '= number(["base"], 10)', height: '= number(["height"], 5)'}
    result: {base: = base, height: = height, area: = (base * height / 2) | round(4)}
  calculate_square_root:
    aliases: [square_root]
    let:
      value: = number(["number", "value", "x"], 144)
    result: {number: = value, square_root: = ((value | abs) ** 0.5) | round(6), imaginary: = value < 0}
  generate_random_number:
    aliases: [random_number, get_random_number]
    let:
      low: = number(["min", "minimum", "min_value", "lower_bound"], 1) | int
      high: = number(["max", "maximum", "max_value", "upper_bound"], low + 99) | int
    result: {min: = low, max: = high, number: '= whole(low, high)'}
  roll_dice:
    let:
      sides: = number(["sides", "num_sides"], 6) | int
    result:
      sides: = sides
      rolls: {$repeat: '= number(["count", "num_dice", "number_of_dice", "dice"], 1)', $item: '= whole(1, sides)'}
  flip_coin:
    aliases: [toss_coin]
    result:
      flips: {$repeat: '= number(["count", "times", "num_flips"], 1)', $item: '= pick(["heads", "tails"])'}
  count_words:
    aliases: [word_count, get_word_count]
    let:
      text: = arg(["text", "string", "content"], "Hello world")
    result: {words: = text | split | list | length, characters: = text | length}
  reverse_string:
    aliases: [reverse_text]
    result:
      reversed: = arg(["text", "string", "input"], "hello") | list | reverse | join("")
  get_current_time:
    aliases: [get_time, get_local_time]
    result:
      timezone: = arg(["timezone", "location", "city"], "UTC")
      date: = day(0)
      time: = clock()
  generate_qr_code:
    aliases: [create_qr_code]
    result:
      data: = arg(["data", "text", "url", "content"], "https://example.com")
      image_url: = "https://example.com/qr/" ~ code("QR") ~ ".png"
  shorten_url:
    result:
      url: = arg(["url", "long_url"], "https://example.com/a/long/address")
      short_url: = "https://example.com/s/" ~ whole(10000, 99999)
