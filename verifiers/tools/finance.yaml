keywords: [finance, financial, stock, ticker, currency, exchange, loan, mortgage, interest, bank, balance, tax, investment, crypto, cryptocurrency, dividend, payment, invoice, money, tip, profit]
fallback:
  result:
    status: success
    reference: = code("FIN")
    amount: = real(20, 5000, 2)
    currency: = arg(["currency"], "USD") | upper
    as_of: = day(0)
tools:
  get_stock_price:
    aliases: [get_stock_quote, get_current_stock_price, stock_price]
    let:
      previous: = real(20, 480, 2)
      price: = (previous * real(0.96, 1.04, 4)) | round(2)
    result:
      symbol: = arg(["symbol", "stock_symbol", "ticker", "company", "company_name"], "EXMP")
      price: = price
      previous_close: = previous
      change_percent: = ((price - previous) / previous * 100) | round(2)
      currency: USD
  get_stock_history:
    aliases: [get_historical_stock_prices]
    let:
      base: = real(20, 480, 2)
    result:
      symbol: = arg(["symbol", "stock_symbol", "ticker"], "EXMP")
      prices:
        $repeat: = number(["days", "limit"], 5)
        $item: {date: = day(-1 - index), close: '= (base * real(0.97, 1.03, 4)) | round(2)'}
  get_crypto_price:
    aliases: [get_cryptocurrency_price]
    let:
      coin: = arg(["symbol", "coin", "cryptocurrency", "crypto"], "BTC")
      base: '= {"btc": 64000, "bitcoin": 64000, "eth": 3100, "ethereum": 3100, "sol": 145, "solana": 145, "doge": 0.14, "dogecoin": 0.14}[coin | lower] | default(real(1, 90, 2))'
    result:
      coin: = coin
      price_usd: = (base * real(0.97, 1.03, 4)) | round(4 if base < 1 else 2)
      change_24h_percent: = real(-6, 6, 2)
  convert_currency:
    aliases: [currency_converter, currency_conversion]
    let:
      per_usd: &per_usd '= {"USD": 1, "EUR": 0.92, "GBP": 0.79, "JPY": 151.4, "CAD": 1.36, "AUD": 1.52, "NZD": 1.65, "CHF": 0.89, "CNY": 7.23, "INR": 83.3, "MXN": 17.1, "BRL": 5.1, "KRW": 1350, "SEK": 10.6, "NOK": 10.8, "DKK": 6.87, "PLN": 3.97, "SGD": 1.35, "HKD": 7.82, "ZAR": 18.7, "TRY": 32.2, "THB": 36.4, "AED": 3.67, "RUB": 92, "US DOLLAR": 1, "US DOLLARS": 1, "DOLLARS": 1, "EURO": 0.92, "EUROS": 0.92, "POUNDS": 0.79, "YEN": 151.4}'
      source: &source = arg(["from_currency", "from", "base_currency", "source_currency", "base"], "USD") | trim | upper
      target: &target = arg(["to_currency", "to", "target_currency", "target"], "EUR") | trim | upper
      rate: &rate = 1 if source == target else (per_usd[target] | default(real(2, 40, 2))) / (per_usd[source] | default(real(2, 40, 2)))
      amount: = number(["amount", "value"], 100)
    result: {amount: = amount, from: = source, to: = target, rate: = rate | round(6), converted_amount: = (amount * rate) | round(2)}
  get_exchange_rate:
    aliases: [get_currency_exchange_rate]
    let: {per_usd: *per_usd, source: *source, target: *target, rate: *rate}
    result: {from: = source, to: = target, rate: = rate | round(6)}
  calculate_loan_payment:
    aliases: [calculate_loan, calculate_loan_repayment, calculate_monthly_payment, calculate_emi]
    let:
      principal: = number(["principal", "loan_amount", "amount"], 20000)
      percent: = number(["interest_rate", "annual_interest_rate", "rate"], 6)
      # A term with no unit is in years up to 30, and in months above.
      term: = number(["loan_term", "term", "duration", "tenure"], 5)
      months: = number(["months", "term_months", "loan_term_months"], number(["years", "term_years", "loan_term_years"], 0) * 12 or (term * 12 if term <= 30 else term))
      payment: &payment = (principal / months if percent == 0 else principal * percent / 1200 / (1 - 1 / ((1 + percent / 1200) ** months))) | round(2)
    result: {principal: = principal, annual_rate_percent: = percent, months: = months, monthly_payment: = payment, total_paid: = (payment * months) | round(2)}
  calculate_mortgage_payment:
    aliases: [calculate_mortgage]
    let:
      principal: = number(["principal", "loan_amount", "amount"], 0) or number(["home_price", "property_value"], 300000) - number(["down_payment"], 0)
      percent: = number(["interest_rate", "annual_interest_rate", "rate"], 5.5)
      term: = number(["loan_term", "term", "years", "term_years", "loan_term_years"], 30)
      months: = number(["months", "term_months"], term * 12 if term <= 50 else term)
      payment: *payment
    result: {principal: = principal, annual_rate_percent: = percent, months: = months, monthly_payment: = payment, total_paid: = (payment * months) | round(2)}
  calculate_compound_interest:
    aliases: [calculate_future_value]
    let:
      principal: &principal = number(["principal", "amount", "present_value", "initial_investment"], 1000)
      percent: &percent = number(["interest_rate", "annual_interest_rate", "rate"], 5)
      years: &years = number(["years", "time", "time_period", "duration", "period"], 10)
      periods: '= {"daily": 365, "weekly": 52, "monthly": 12, "quarterly": 4, "semiannually": 2}[arg(["compounding_frequency", "frequency"], "") | lower] | default(number(["compounding_frequency", "frequency", "compounds_per_year", "n"], 1))'
      total: = principal * ((1 + percent / 100 / periods) ** (periods * years))
    result: {principal: = principal, annual_rate_percent: = percent, years: = years, compounds_per_year: = periods, interest: = (total - principal) | round(2), final_amount: = total | round(2)}
  calculate_simple_interest:
    aliases: [calculate_interest]
    let: {principal: *principal, percent: *percent, years: *years, interest: = (principal * percent * years / 100) | round(2)}
    result: {principal: = principal, annual_rate_percent: = percent, years: = years, interest: = interest, final_amount: = (principal + interest) | round(2)}
  calculate_tip:
    aliases: [calculate_tip_amount]
    let:
      bill: = number(["bill_amount", "bill", "amount", "total_bill", "bill_total", "total"], 50)
      percent: = number(["tip_percentage", "tip_percent", "percentage", "tip_rate"], 15)
      tip: = (bill * percent / 100) | round(2)
    result: {bill: = bill, tip_percent: = percent, tip: = tip, total: = (bill + tip) | round(2)}
  calculate_tax:
    aliases: [calculate_sales_tax, calculate_income_tax]
    let:
      amount: = number(["amount", "income", "price", "subtotal"], 1000)
      percent: = number(["tax_rate", "rate", "tax_percentage"], 20)
    result: {taxable_amount: = amount, rate_percent: = percent, tax: = (amount * percent / 100) | round(2)}
  calculate_roi:
    aliases: [calculate_return_on_investment]
    let:
      cost: = number(["initial_investment", "investment", "cost", "initial_value"], 1000)
      profit: = number(["profit", "net_profit", "gain"], number(["final_value", "current_value", "revenue"], 1250) - cost)
    result: {investment: = cost, profit: = profit | round(2), roi_percent: = (profit / cost * 100) | round(2)}
  get_account_balance:
    aliases: [check_balance, get_balance]
    result:
      account: = arg(["account_number", "account_id", "account"], code("AC"))
      balance: = real(150, 18000, 2)
      currency: USD
  transfer_money:
    aliases: [transfer_funds, send_money]
    result:
      status: completed
      transaction_id: = code("TX")
      amount: = number(["amount"], 100)
      currency: = arg(["currency"], "USD") | upper
