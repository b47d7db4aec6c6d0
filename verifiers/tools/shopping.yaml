keywords: [shopping, shop, product, cart, order, purchase, buy, discount, coupon, shipping, package, inventory, store, refund, checkout]
fallback:
  result:
    status: success
    reference: = code("ORD")
    price: = real(5, 250, 2)
    currency: USD
tools:
  search_products:
    aliases: [search_product, find_products]
    let:
      query: = arg(["query", "keyword", "keywords", "product_name", "category"], "headphones")
      high: = number(["max_price"], number(["min_price"], 0) + 200)
      low: = number(["min_price"], high / 4)
    result:
      products:
        $repeat: = number(["limit", "max_results"], 3)
        $item: {id: = code("SKU"), name: '= ["Norvane", "Kelmora", "Brightloom", "Tessick"][index % 4] ~ " " ~ query', price: '= real(low, high, 2)', rating: '= real(3.6, 4.9, 1)'}
  get_product_details:
    aliases: [get_product_info, get_product_price]
    result:
      product: &product = arg(["product_id", "product_name", "product", "item_id", "item", "sku"], code("SKU"))
      price: = real(8, 400, 2)
      currency: USD
      rating: = real(3.4, 4.9, 1)
      in_stock: true
  get_product_reviews:
    result:
      product: *product
      reviews:
        - {stars: 5, text: '= pick(["Just as described.", "Well made and easy to use."])'}
        - {stars: 3, text: '= pick(["Fine, but dear for what it is.", "It works, but delivery was slow."])'}
  check_inventory:
    aliases: [check_product_availability, check_stock]
    let: {units: '= whole(0, 60)'}
    result: {product: *product, in_stock: = units > 0, units_available: = units}
  add_to_cart:
    let: &line
      quantity: = number(["quantity", "count"], 1)
      price: = number(["price", "unit_price"], real(5, 120, 2))
    result: {status: added, product: *product, quantity: = quantity, unit_price: = price, subtotal: = (price * quantity) | round(2)}
  place_order:
    aliases: [create_order]
    let: *line
    result: {status: confirmed, order_id: = code("ORD"), quantity: = quantity, unit_price: = price, total: = (price * quantity) | round(2), estimated_delivery: = day(4)}
  get_order_status:
    aliases: [check_order_status, track_order]
    result:
      order_id: &order = arg(["order_id", "order_number"], code("ORD"))
      status: = pick(["processing", "packed", "shipped"])
      estimated_delivery: = day(whole(2, 6))
  cancel_order:
    result: {order_id: *order, status: cancelled, refund: '= real(12, 240, 2)', refund_by: = day(5)}
  track_package:
    aliases: [track_shipment]
    result:
      tracking_number: = arg(["tracking_number", "tracking_id"], code("TRK"))
      status: = pick(["in transit", "at the sorting center", "at the local depot"])
      estimated_delivery: = day(whole(1, 4))
  calculate_discount:
    aliases: [calculate_discounted_price, apply_discount]
    let:
      price: = number(["original_price", "price", "amount"], 100)
      percent: = number(["discount_percentage", "discount_percent", "discount", "discount_rate"], 10)
      saving: = (price * percent / 100) | round(2)
    result: {original_price: = price, discount_percent: = percent, discount: = saving, final_price: = (price - saving) | round(2)}
  calculate_shipping_cost:
    let:
      weight: = number(["weight", "package_weight"], 2)
      express: = arg(["shipping_method", "method", "service"], "standard") | lower in ["express", "overnight", "priority"]
    result: {weight: = weight, cost: = ((4.5 + weight * 1.8) * (2 if express else 1)) | round(2), currency: USD, delivery_days: = 1 if express else 5}
