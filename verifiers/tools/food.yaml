keywords: [food, recipe, restaurant, meal, ingredient, cuisine, dish, menu, cook, cooking, nutrition, drink, wine, pizza, dinner]
fallback:
  result:
    name: = arg(["name", "dish", "food", "query"], "Vegetable stew")
    rating: &rating = real(3.8, 4.9, 1)
    calories_per_serving: = whole(180, 720)
tools:
  search_recipes:
    aliases: [search_recipe, find_recipes]
    let:
      dish: = arg(["query", "dish", "keyword", "recipe_name"], (arg(["ingredients"], []) | join(" and ") or "vegetable") ~ " skillet")
      most: = number(["max_time", "max_cooking_time"], 60)
    result:
      recipes:
        $repeat: &limit = number(["limit", "count", "max_results"], 3)
        $item: {id: = code("RCP"), name: '= ["Classic ", "Easy ", "Homestyle ", "Weeknight "][index % 4] ~ dish', minutes: '= real(most / 2, most, 0) | int', rating: *rating}
  get_recipe:
    aliases: [get_recipe_details]
    let: {prep: '= whole(2, 5) * 5', cook: '= whole(3, 9) * 5'}
    result:
      name: = arg(["recipe_name", "name", "dish", "recipe_id"], "Vegetable stew")
      servings: = number(["servings"], 4)
      minutes: {prep: = prep, cook: = cook, total: = prep + cook}
      url: = "https://example.com/recipes/" ~ whole(1000, 9999)
  get_nutrition_info:
    aliases: [get_nutrition_facts, get_food_calories]
    let: {protein: '= whole(1, 22)', carbs: '= whole(5, 45)', fat: '= whole(0, 14)'}
    result:
      food: = arg(["food", "food_item", "food_name", "item"], "Vegetable stew")
      per_serving: {calories: = protein * 4 + carbs * 4 + fat * 9, protein_g: = protein, carbohydrates_g: = carbs, fat_g: = fat}
  search_restaurants:
    aliases: [find_restaurants, search_restaurant, find_nearby_restaurants]
    result:
      location: = arg(["location", "city"], "London")
      restaurants:
        $repeat: *limit
        $item: {name: '= ["The Copper Ladle", "Juniper Table", "Little Lantern", "Salt and Sorrel"][index % 4]', cuisine: '= arg(["cuisine"], "Italian")', price_range: '= arg(["price_range"], "$$")', rating: *rating}
  book_restaurant:
    aliases: [make_restaurant_reservation, book_table, reserve_table]
    result:
      status: confirmed
      reservation_id: = code("RS")
      restaurant: &restaurant = arg(["restaurant", "restaurant_name"], "The Copper Ladle")
      party_size: = number(["party_size", "guests", "people", "number_of_people"], 2)
      time: = arg(["time"], "19:00")
  get_restaurant_menu:
    aliases: [get_menu]
    result:
      restaurant: *restaurant
      items:
        - {name: Soup of the day, price_usd: '= whole(6, 10)'}
        - {name: House special, price_usd: '= whole(16, 29)'}
        - {name: Seasonal dessert, price_usd: '= whole(6, 11)'}
  order_food:
    aliases: [order_pizza, place_food_order]
    let: {subtotal: '= (number(["quantity"], 1) * real(11, 28, 2)) | round(2)'}
    result: {status: confirmed, order_id: = code("FD"), subtotal: = subtotal, delivery_fee: 3.5, total: = (subtotal + 3.5) | round(2), delivery_minutes: '= whole(20, 55)'}
  scale_recipe:
    let:
      before: = number(["original_servings", "current_servings"], 4)
      after: = number(["desired_servings", "target_servings", "new_servings", "servings"], 6)
    result: {original_servings: = before, servings: = after, multiply_quantities_by: = (after / before) | round(3)}
